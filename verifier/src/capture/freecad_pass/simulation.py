"""A linear static analysis with FreeCAD FEM, Gmsh and CalculiX."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import FreeCAD
import ObjectsFem
import Part
from femmesh.gmshtools import GmshTools
from femtools.ccxtools import FemToolsCcx

from . import machine
from .errors import MissingProgram, Unmeasurable

MOST_NODES = 200_000
SLACK = 1e-4


def deflection(shape: Any, case: dict[str, Any]) -> float:
    """The mean movement of the loaded faces in millimetres, which unlike peak stress settles as the mesh gets finer."""
    for program in ("gmsh", "ccx"):
        if not shutil.which(program):
            raise MissingProgram(program)
    if len(shape.Solids) != 1:
        raise Unmeasurable(f"the simulation needs one solid, and the part has {len(shape.Solids)}")
    document = FreeCAD.newDocument("Simulation")
    try:
        return simulate(document, shape.Solids[0], case)
    finally:
        FreeCAD.closeDocument(document.Name)


def faces_within(solid: Any, box: dict[str, list[float]], role: str) -> list[str]:
    bounds = FreeCAD.BoundBox(*box["min"], *box["max"])
    bounds.enlarge(SLACK)
    inside = [i for i, face in enumerate(solid.Faces, 1) if bounds.isInside(face.optimalBoundingBox(False, False))]
    if not inside:
        raise Unmeasurable(f"the part has no face to be {role} between {box['min']} and {box['max']}")
    return [f"Face{i}" for i in inside]


def add_loads(document: Any, analysis: Any, part: Any, case: dict[str, Any], loaded: list[str]) -> None:
    material = ObjectsFem.makeMaterialSolid(document)
    material.Material = {
        "Name": "Material",
        "YoungsModulus": f"{case['youngs_modulus']} MPa",
        "PoissonRatio": str(case["poisson_ratio"]),
    }
    fixed = ObjectsFem.makeConstraintFixed(document)
    fixed.References = [(part, faces_within(part.Shape, case["fixed"], "held"))]
    vector = FreeCAD.Vector(*case["force"])
    arrow = document.addObject("Part::Feature", "Arrow")
    arrow.Shape = Part.makeLine(FreeCAD.Vector(), vector)
    force = ObjectsFem.makeConstraintForce(document)
    force.References = [(part, loaded)]
    force.Force = f"{vector.Length} N"
    force.Direction = (arrow, ["Edge1"])
    analysis.addObjects([material, fixed, force])


def add_mesh(document: Any, analysis: Any, part: Any, element_size: float) -> Any:
    mesh = ObjectsFem.makeMeshGmsh(document)
    mesh.Shape = part
    # First-order tetrahedra are about a third too stiff in bending.
    mesh.ElementOrder = "2nd"
    # Curved edges can turn an element at a small hole inside out.
    mesh.SecondOrderLinear = True
    mesh.CharacteristicLengthMax = element_size
    analysis.addObject(mesh)
    document.recompute()
    gmsh = GmshTools(mesh)
    gmsh.prepare()
    if machine.succeeds(["gmsh", "-v", "3", "-", gmsh.temp_file_geo], gmsh.working_dir):
        gmsh.update_properties()
    if not mesh.FemMesh.VolumeCount:
        raise Unmeasurable("Gmsh cannot mesh the part; look for slivers and knife edges")
    if mesh.FemMesh.NodeCount > MOST_NODES:
        raise Unmeasurable(f"the part needs more than {MOST_NODES} nodes; remove its tiny features")
    return mesh.FemMesh


def simulate(document: Any, solid: Any, case: dict[str, Any]) -> float:
    part = document.addObject("Part::Feature", "Part")
    # A Part::Feature takes over the placement of its shape, unless the shape is wrapped.
    part.Shape = Part.Compound([solid])
    loaded = faces_within(part.Shape, case["loaded"], "loaded")
    analysis = ObjectsFem.makeAnalysis(document)
    solver = ObjectsFem.makeSolverCalculiXCcxTools(document)
    analysis.addObject(solver)
    add_loads(document, analysis, part, case, loaded)
    mesh = add_mesh(document, analysis, part, case["element_size"])

    run = FemToolsCcx(analysis, solver)
    run.update_objects()
    run.setup_working_dir(tempfile.mkdtemp())
    run.write_inp_file()
    job = Path(run.inp_file_name)
    solved = machine.succeeds(["ccx", "-i", job.stem], str(job.parent))
    from feminout.importCcxFrdResults import read_frd_result

    results = read_frd_result(str(job.with_suffix(".frd")))["Results"] if solved else []
    if not results or "disp" not in results[-1]:
        raise Unmeasurable("CalculiX finds no solution for the part")
    nodes = {node for name in loaded for node in mesh.getNodesByFace(part.Shape.getElement(name))}
    return float(sum(results[-1]["disp"][node].Length for node in nodes) / len(nodes))

"""The part of the agent that runs inside the FreeCAD session."""

from typing import Any

import FreeCAD
import Mesh
import Part
import Sketcher
from FreeCAD import Matrix, Placement, Rotation, Vector

START, END, CENTRE = 1, 2, 3

# Its kind, what it applies to, and the formula of its value if it has one.
Constraint = tuple[str, tuple[int, ...], str | None]


def read_mesh(path: str) -> dict[str, Any]:
    points, faces = Mesh.Mesh(path).Topology
    return {"points": [tuple(point) for point in points], "faces": faces}


def build(name: str, tree: dict[str, Any], path: str) -> list[str]:
    """Builds and saves the tree, less any feature that spoils the solid. Returns the features that it kept."""
    document = FreeCAD.getDocument(name)
    dimensions = document.addObject("App::VarSet", "Dimensions")
    for dimension, millimetres in tree["dimensions"].items():
        dimensions.addProperty("App::PropertyLength", dimension, "Dimensions")
        setattr(dimensions, dimension, millimetres)
    body = document.addObject("PartDesign::Body", "Body")
    body.Placement = Placement(Matrix(*tree["placement"]))
    kept = []
    for spec in tree["features"]:
        sketches = [add_sketch(body, f"{spec['name']}Sketch", sketch) for sketch in spec["sketches"]]
        feature = add_feature(body, spec, sketches)
        document.recompute()
        if feature.isValid() and len(feature.Shape.Solids) == 1 and feature.Shape.isValid():
            kept.append(feature.Name)
            continue
        for item in (feature, *sketches):
            body.removeObject(item)
            document.removeObject(item.Name)
        for dimension in tree["dimensions"]:
            if dimension.startswith(spec["name"]):
                dimensions.removeProperty(dimension)
    if body.Tip:
        body.Tip.Visibility = True
    document.recompute()
    document.saveAs(path)
    return kept


def add_feature(body: Any, spec: dict[str, Any], sketches: list[Any]) -> Any:
    feature = body.newObject(f"PartDesign::{spec['kind']}", spec["name"])
    feature.Profile = sketches[0]
    if sketches[1:]:
        feature.Sections = sketches[1:]
        feature.Ruled = True
    elif "length" in spec:
        feature.SideType = "Symmetric"
        feature.setExpression("Length", spec["length"])
    else:
        feature.ReferenceAxis = (sketches[0], ["H_Axis"])
        feature.Angle = 360
    return feature


def add_sketch(body: Any, name: str, spec: dict[str, Any]) -> Any:
    sketch = body.newObject("Sketcher::SketchObject", name)
    # A third of a turn about the diagonal takes each axis to the next.
    sketch.Placement = Placement(Vector(), Rotation(Vector(1, 1, 1), 120 * (spec["normal"] + 1) % 360))
    for axis, formula in spec["origin"].items():
        if formula != "0 mm":
            sketch.setExpression(f".Placement.Base.{axis}", formula)
    constraints: list[Constraint] = []
    for loop in spec["loops"]:
        if "circle" in loop:
            constraints += add_circle(sketch, *loop["circle"])
        else:
            constraints += add_outline(sketch, loop["outline"], spec.get("fixed", False))
    # One call, because FreeCAD solves the sketch after each.
    sketch.addConstraint(
        [
            Sketcher.Constraint(kind, *target, *([value(sketch, formula)] if formula else []))
            for kind, target, formula in constraints
        ]
    )
    for index, (_, _, formula) in enumerate(constraints):
        if formula not in (None, "0 mm"):
            sketch.setExpression(f"Constraints[{index}]", formula)
    sketch.Visibility = False
    return sketch


def add_circle(sketch: Any, x: str, y: str, diameter: str) -> list[Constraint]:
    edge = sketch.addGeometry(Part.Circle(point(sketch, x, y), Vector(0, 0, 1), value(sketch, diameter) / 2))
    return [("DistanceX", (edge, CENTRE), x), ("DistanceY", (edge, CENTRE), y), ("Diameter", (edge,), diameter)]


def add_outline(sketch: Any, corners: list[list[str]], fixed: bool) -> list[Constraint]:
    points = [point(sketch, *corner) for corner in corners]
    edges = sketch.addGeometry(list(map(Part.LineSegment, points, points[1:] + points[:1])))
    if fixed:
        return [("Block", (edge,), None) for edge in edges]
    constraints: list[Constraint] = []
    for i, corner in enumerate(corners):
        constraints.append(("Coincident", (edges[i - 1], END, edges[i], START), None))
        for axis, (distance, aligned) in enumerate([("DistanceX", "Vertical"), ("DistanceY", "Horizontal")]):
            in_line = i > 0 and corner[axis] == corners[i - 1][axis]
            constraints.append(
                (aligned, (edges[i - 1],), None) if in_line else (distance, (edges[i], START), corner[axis])
            )
    return constraints


def point(sketch: Any, x: str, y: str) -> Any:
    return Vector(value(sketch, x), value(sketch, y))


def value(sketch: Any, formula: str) -> float:
    return float(sketch.evalExpression(formula))

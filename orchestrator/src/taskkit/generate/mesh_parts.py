"""Builds each reference solution that jobs.json lists, and writes its triangles to meshes.json."""

import json
import re
from pathlib import Path
from typing import Any

import FreeCAD
import MeshPart
import Part
import recipe

# In radians. It is coarse enough that the linear deflection decides the density.
ANGULAR_DEFLECTION = 0.6
LONG_NUMBER = re.compile(r"-?[\d.]+e-\d+|-?\d+\.\d{10,}")


def settled(shape: Any) -> Any:
    """The last bits of a sketch's corners differ from run to run, and they would decide the mesher's ties."""
    text = LONG_NUMBER.sub(lambda number: repr(round(float(number[0]), 10) + 0.0), shape.exportBrepToString())
    rounded = Part.Shape()
    rounded.importBrepFromString(text)
    return rounded


def mesh(path: str, deflection: float) -> tuple[list[Any], list[Any]]:
    body = recipe.build(path)
    shape = settled(body.Shape)
    meshed = MeshPart.meshFromShape(Shape=shape, LinearDeflection=deflection, AngularDeflection=ANGULAR_DEFLECTION)
    FreeCAD.closeDocument(body.Document.Name)
    points, triangles = meshed.Topology
    return [tuple(point) for point in points], triangles


def main() -> None:
    jobs = json.loads(Path("jobs.json").read_text())
    Path("meshes.json").write_text(json.dumps([mesh(*job) for job in jobs]))

"""The reference solution. Each example calls it with one thing changed."""

from typing import Any

import FreeCAD
import Part
from FreeCAD import Vector
from Sketcher import Constraint

LENGTH, HEIGHT, WIDTH = 40, 30, 24


def profile(body: Any, wall: float, named: bool) -> Any:
    sketch = body.newObject("Sketcher::SketchObject", "Profile")
    corners = [
        Vector(x, y) for x, y in ((0, 0), (LENGTH, 0), (LENGTH, wall), (wall, wall), (wall, HEIGHT), (0, HEIGHT))
    ]
    for side in range(6):
        sketch.addGeometry(Part.LineSegment(corners[side], corners[(side + 1) % 6]))
    for side in range(6):
        sketch.addConstraint(Constraint("Coincident", side, 2, (side + 1) % 6, 1))
        sketch.addConstraint(Constraint("Vertical" if side % 2 else "Horizontal", side))
    sketch.addConstraint([Constraint("Coincident", 0, 1, -1, 1), Constraint("Equal", 1, 4)])
    for name, side, value in (("Length", 0, LENGTH), ("Wall", 1, wall), ("Height", 5, HEIGHT)):
        index = sketch.addConstraint(Constraint("Distance", side, value))
        if named:
            sketch.renameConstraint(index, name)
    return sketch


def padded(wall: float = 5, named: bool = True, pads: int = 1, show_sketch: bool = False) -> None:
    body = FreeCAD.newDocument("model").addObject("PartDesign::Body", "Body")
    sketch = profile(body, wall, named)
    for step in range(1, pads + 1):
        pad = body.newObject("PartDesign::Pad", "Pad")
        pad.Profile, pad.Length, pad.Refine = sketch, WIDTH * step / pads, False
    sketch.Visibility = show_sketch
    save(body)


def from_boxes() -> None:
    body = FreeCAD.newDocument("model").addObject("PartDesign::Body", "Body")
    sizes = body.Document.addObject("App::VarSet", "Sizes")
    for name, value in (("Length", LENGTH), ("Height", HEIGHT), ("Wall", 5)):
        sizes.addProperty("App::PropertyLength", name)
        setattr(sizes, name, value)
    for along_x, along_y in (("Length", "Wall"), ("Wall", "Height")):
        box = body.newObject("PartDesign::AdditiveBox", "Box")
        box.setExpression("Length", f"Sizes.{along_x}")
        box.setExpression("Width", f"Sizes.{along_y}")
        box.Height = WIDTH
    save(body)


def save(body: Any) -> None:
    body.Document.recompute()
    body.Document.saveAs("model.FCStd")

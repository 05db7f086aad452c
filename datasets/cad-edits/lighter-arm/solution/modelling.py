"""Sketches and features. A size is a number, or an expression that it is bound to."""

from typing import Any

import FreeCAD
import Part
from FreeCAD import Vector
from Sketcher import Constraint

Size = float | str


def add_size(document: Any, name: str, value: float) -> None:
    document.Sizes.addProperty("App::PropertyLength", name)
    setattr(document.Sizes, name, value)


def value_of(item: Any, size: Size) -> float:
    value = item.evalExpression(size) if isinstance(size, str) else size
    return float(getattr(value, "Value", value))


def constrain(sketch: Any, kind: str, targets: tuple[int, ...], size: Size) -> None:
    index = sketch.addConstraint(Constraint(kind, *targets, value_of(sketch, size)))
    if isinstance(size, str):
        sketch.setExpression(f"Constraints[{index}]", size)


def new_sketch(body: Any, name: str, plane: str) -> Any:
    sketch = body.newObject("Sketcher::SketchObject", name)
    sketch.AttachmentSupport = next(o for o in body.Origin.OriginFeatures if o.Role == f"{plane}_Plane")
    sketch.MapMode, sketch.Visibility = "FlatFace", False
    return sketch


def add_circle(sketch: Any, x: Size, y: Size, diameter: Size) -> None:
    centre = Vector(value_of(sketch, x), value_of(sketch, y))
    circle = sketch.addGeometry(Part.Circle(centre, Vector(0, 0, 1), value_of(sketch, diameter) / 2))
    constrain(sketch, "DistanceX", (circle, 3), x)
    constrain(sketch, "DistanceY", (circle, 3), y)
    constrain(sketch, "Diameter", (circle,), diameter)


def add_rectangle(sketch: Any, left: Size, bottom: Size, right: Size, top: Size) -> None:
    corners = [(left, bottom), (right, bottom), (right, top), (left, top)]
    points = [Vector(value_of(sketch, x), value_of(sketch, y)) for x, y in corners]
    sides = [sketch.addGeometry(Part.LineSegment(points[i], points[(i + 1) % 4])) for i in range(4)]
    for i, side in enumerate(sides):
        sketch.addConstraint(Constraint("Coincident", side, 2, sides[(i + 1) % 4], 1))
        sketch.addConstraint(Constraint("Vertical" if i % 2 else "Horizontal", side))
    for i in (0, 2):
        constrain(sketch, "DistanceX", (sides[i], 1), corners[i][0])
        constrain(sketch, "DistanceY", (sides[i], 1), corners[i][1])


def add_feature(body: Any, kind: str, name: str, profile: Any, length: Size | None = None, **settings: Any) -> Any:
    feature = body.newObject(f"PartDesign::{kind}", name)
    feature.Profile = profile
    if length is not None:
        feature.Length = value_of(feature, length)
    if isinstance(length, str):
        feature.setExpression("Length", length)
    for key, value in settings.items():
        setattr(feature, key, value)
    return feature


def cut_through(body: Any, name: str, profile: Any) -> Any:
    return add_feature(body, "Pocket", name, profile, Type="ThroughAll", SideType="Symmetric")


def new_document(**sizes: float) -> Any:
    document = FreeCAD.newDocument("before")
    document.addObject("App::VarSet", "Sizes")
    for name, value in sizes.items():
        add_size(document, name, value)
    return document


def open_before() -> Any:
    return FreeCAD.openDocument("before.FCStd")


def save(document: Any, path: str = "model.FCStd") -> None:
    document.recompute()
    document.saveAs(path)

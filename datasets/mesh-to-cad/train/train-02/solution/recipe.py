"""Builds the PartDesign model that a part.json describes. Every length in it is a formula of the named dimensions."""

import json
import re
from pathlib import Path
from typing import Any

import FreeCAD
import Part
import Sketcher
from FreeCAD import Placement, Rotation, Vector

PLANES = {"XY": Rotation(), "XZ": Rotation(Vector(1, 0, 0), 90), "YZ": Rotation(Vector(1, 1, 1), 120)}
START, END, CENTRE = 1, 2, 3


def qualified(formula: str) -> str:
    return re.sub(r"[A-Z]\w*", r"Dimensions.\g<0>", formula)


def value(owner: Any, formula: str) -> float:
    return float(owner.evalExpression(qualified(formula)))


def constrain(sketch: Any, formula: str, kind: str, *target: int) -> None:
    index = sketch.addConstraint(Sketcher.Constraint(kind, *target, value(sketch, formula)))
    if formula != "0":
        sketch.setExpression(f"Constraints[{index}]", qualified(formula))


def add_circle(sketch: Any, x: str, y: str, diameter: str) -> None:
    centre = Vector(value(sketch, x), value(sketch, y))
    edge = sketch.addGeometry(Part.Circle(centre, Vector(0, 0, 1), value(sketch, diameter) / 2))
    constrain(sketch, x, "DistanceX", edge, CENTRE)
    constrain(sketch, y, "DistanceY", edge, CENTRE)
    constrain(sketch, diameter, "Diameter", edge)


def edge_between(start: Any, end: Any, radius: float | None) -> Any:
    if radius is None:
        return Part.LineSegment(start, end)
    chord = end - start
    bulge = radius - (radius**2 - chord.Length**2 / 4) ** 0.5
    return Part.ArcOfCircle(start, (start + end) / 2 + Vector(chord.y, -chord.x).normalize() * bulge, end)


def add_outline(sketch: Any, corners: list[list[str]]) -> None:
    """A corner is x and y; a third formula is the radius of an anticlockwise arc to the next corner."""
    points = [Vector(value(sketch, x), value(sketch, y)) for x, y, *_ in corners]
    radii = [value(sketch, corner[2]) if corner[2:] else None for corner in corners]
    edges = sketch.addGeometry(list(map(edge_between, points, points[1:] + points[:1], radii)))
    joints = [Sketcher.Constraint("Coincident", edges[i - 1], END, edge, START) for i, edge in enumerate(edges)]
    sketch.addConstraint(joints)
    for i, corner in enumerate(corners):
        for axis, (distance, aligned) in enumerate([("DistanceX", "Vertical"), ("DistanceY", "Horizontal")]):
            if i > 0 and corner[axis] == corners[i - 1][axis]:
                sketch.addConstraint(Sketcher.Constraint(aligned, edges[i - 1]))
            else:
                constrain(sketch, corner[axis], distance, edges[i], START)
        if corner[2:]:
            constrain(sketch, corner[2], "Radius", edges[i])


def add_sketch(body: Any, name: str, spec: dict[str, Any]) -> Any:
    sketch = body.newObject("Sketcher::SketchObject", name)
    sketch.Placement = Placement(Vector(), PLANES[spec["plane"]])
    if spec["offset"] != "0":
        (normal,) = set("xyz") - set(spec["plane"].lower())
        sketch.setExpression(f".Placement.Base.{normal}", qualified(spec["offset"]))
    for loop in spec["loops"]:
        if "circle" in loop:
            add_circle(sketch, *loop["circle"])
        else:
            add_outline(sketch, loop["outline"])
    sketch.Visibility = False
    return sketch


def add_feature(body: Any, spec: dict[str, Any]) -> None:
    first, *others = (add_sketch(body, f"{spec['name']}Sketch", sketch) for sketch in spec["sketches"])
    feature = body.newObject(f"PartDesign::{spec['kind']}", spec["name"])
    feature.Profile = first
    if others:
        feature.Sections = others
        feature.Ruled = True
    elif spec["kind"] in ("Pad", "Pocket"):
        feature.SideType = "Symmetric"
        feature.setExpression("Length", qualified(spec["extent"]))
    else:
        feature.ReferenceAxis = (first, ["V_Axis"])
        feature.Angle = float(spec["extent"])


def build(path: str = "/solution/part.json") -> Any:
    """The rebuilt Body, in a new document."""
    recipe = json.loads(Path(path).read_text())
    document = FreeCAD.newDocument("model")
    dimensions = document.addObject("App::VarSet", "Dimensions")
    for name, millimetres in recipe["dimensions"].items():
        dimensions.addProperty("App::PropertyLength", name, "Dimensions")
        setattr(dimensions, name, millimetres)
    body = document.addObject("PartDesign::Body", "Body")
    body.Placement = Placement(Vector(*recipe["position"]), Rotation(*recipe["yaw_pitch_roll"]))
    for feature in recipe["features"]:
        add_feature(body, feature)
    document.recompute()
    broken = [item.Name for item in document.Objects if not item.isValid()]
    if broken or len(body.Shape.Solids) != 1:
        raise RuntimeError(f"{path} does not give one solid; features that failed: {broken}")
    return body


def save(body: Any) -> None:
    body.Document.recompute()
    body.Document.saveAs("/app/model.FCStd")

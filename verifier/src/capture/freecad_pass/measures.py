"""Answers the questions of a rubric."""

import math
from itertools import combinations
from typing import Any

import Part
from FreeCAD import Vector

from . import geometry
from .document import Model

SAME = 1e-4


def answer(model: Model, question: dict[str, Any], before: str | None) -> dict[str, Any]:
    kind = question["kind"]
    if kind in ("overlap", "clearance"):
        pairs = combinations(model.shapes_of(question["parts"]), 2)
        if kind == "overlap":
            return {"number": sum(overlap(a, b) for a, b in pairs)}
        return {"number": min(a.distToShape(b)[0] for a, b in pairs)}
    shape = model.shape_of(question["part"])
    if kind == "bulk":
        return {"bulk": geometry.bulk(shape)}
    if kind == "holes":
        return {"holes": holes(shape)}
    if kind == "difference":
        original = Part.Shape()
        original.importBrepFromString(before, False)
        return {"number": difference(shape, original, [solid_of(region) for region in question["except"]])}
    from .simulation import deflection

    return {"number": deflection(shape, question["case"])}


def overlap(a: Any, b: Any) -> float:
    if not a.BoundBox.intersect(b.BoundBox):
        return 0.0
    # A failed intersection comes back empty, which would read as no overlap. The union is a second opinion.
    shared, total = a.common(b).Volume, a.Volume + b.Volume
    lost = total - a.fuse(b).Volume
    return float(lost if shared == 0 and lost > total * SAME else shared)


def solid_of(region: dict[str, Any]) -> Any:
    if "radius" in region:
        start, end = Vector(*region["from"]), Vector(*region["to"])
        return Part.makeCylinder(region["radius"], (end - start).Length, start, end - start)
    low, high = Vector(*region["min"]), Vector(*region["max"])
    return Part.makeBox(*(high - low), low)


def difference(a: Any, b: Any, ignored: list[Any]) -> float:
    """The volume in only one of two shapes. Taken from their intersection, so that a failure reads as a change."""
    for region in ignored:
        a, b = a.cut(region), b.cut(region)
    shared = a.common(b).Volume if a.Solids and b.Solids else 0.0
    return max(float(a.Volume + b.Volume - 2 * shared), 0.0)


class Bore:
    """Concave cylindrical faces of one axis and radius that follow on from each other."""

    def __init__(self, face: Any) -> None:
        surface = face.Surface
        u0, u1, v0, v1 = face.ParameterRange
        self.origin, self.axis, self.radius = surface.Center, surface.Axis, surface.Radius
        self.low, self.high = v0, v1
        self.arcs = [(u1 - u0, v0, v1)]

    def point(self, along: float) -> Any:
        return self.origin + self.axis * along

    def absorb(self, other: "Bore") -> bool:
        ends = [other.point(other.low), other.point(other.high)]
        if abs(other.radius - self.radius) > SAME or any(p.distanceToLine(self.origin, self.axis) > SAME for p in ends):
            return False

        def along(distance: float) -> float:
            return float((other.point(distance) - self.origin).dot(self.axis))

        low, high = sorted((along(other.low), along(other.high)))
        if low > self.high + SAME or high < self.low - SAME:
            return False
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.arcs += [(turn, *sorted((along(a), along(b)))) for turn, a, b in other.arcs]  # type: ignore[misc]
        return True

    def is_closed(self) -> bool:
        """Whether the faces go all the way round somewhere. A fillet or the end of a slot does not."""
        middles = [(low + high) / 2 for _, low, high in self.arcs]
        return any(sum(turn for turn, a, b in self.arcs if a < at < b) > 2 * math.pi - SAME for at in middles)

    def is_through(self, shape: Any) -> bool:
        """Whether a pin that nearly fills the bore can stick out of both ends."""
        beyond = self.radius / 10
        length = self.high - self.low + 2 * beyond
        pin = Part.makeCylinder(self.radius * 0.98, length, self.point(self.low - beyond), self.axis)
        return not shape.common(pin).Solids


def is_concave_cylinder(face: Any) -> bool:
    surface = face.Surface
    if surface.TypeId != "Part::GeomCylinder":
        return False
    u, _, v, _ = face.ParameterRange
    return bool(face.normalAt(u, v).dot(face.valueAt(u, v) - surface.Center - surface.Axis * v) < 0)


def holes(shape: Any) -> list[dict[str, Any]]:
    bores: list[Bore] = []
    for face in filter(is_concave_cylinder, shape.Faces):
        bore = Bore(face)
        bores = [other for other in bores if not bore.absorb(other)] + [bore]
    return [
        {
            "diameter": 2 * bore.radius,
            "ends": [list(bore.point(bore.low)), list(bore.point(bore.high))],
            "through": bore.is_through(shape),
        }
        for bore in bores
        if bore.is_closed()
    ]

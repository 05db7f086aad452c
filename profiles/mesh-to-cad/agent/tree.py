"""Describes the planned features as a PartDesign tree in which every length follows a named dimension.

The first feature's sizes are the main dimensions, and every position is a share of one of them, so that the features
stay together when one changes. Each further pad adds its depth, and each further circle its diameter.
"""

from typing import Any

import numpy as np
from features import Feature, Loft, Pad, Revolve, Shape
from outline import Circle, Loop, corners
from surface import Floats, across

Json = dict[str, Any]

# Each corner costs two formulas, which slow every rebuild. Past this many, the details are fixed in place instead.
DIMENSIONED_DETAIL_CORNERS = 24


def describe(features: list[Feature], axes: Floats) -> Json:
    """What `in_freecad.build` takes."""
    tree = Tree(features[0].shape)
    described = [tree.feature(feature, number) for number, feature in enumerate(features, 1)]
    placement = np.vstack([np.column_stack([axes.T, tree.origin @ axes]), [0, 0, 0, 1]])
    return {"dimensions": tree.dimensions, "placement": placement.ravel().tolist(), "features": described}


class Tree:
    def __init__(self, first: Shape) -> None:
        low, high = bounds(first)
        is_round = isinstance(first, Revolve) or (isinstance(first, Pad) and isinstance(first.loops[0], Circle))
        names = ["Height", "Diameter", "Diameter"] if is_round else ["Height", "Length", "Width"]
        self.detail_corners = 0
        self.origin = np.roll((low + high) / 2, first.axis)
        self.main = [names[(axis - first.axis) % 3] for axis in range(3)]
        self.dimensions = {name: round(float(size), 2) for name, size in zip(names, high - low, strict=True)}

    def feature(self, feature: Feature, number: int) -> Json:
        shape = feature.shape
        kinds = {Pad: ("Pad", "Pocket"), Revolve: ("Revolution", "Groove"), Loft: ("AdditiveLoft", "SubtractiveLoft")}
        kind = kinds[type(shape)][feature.cuts]
        name = f"{kind}{number}"
        if isinstance(shape, Pad):
            details = self.pad(shape, name, first=number == 1, cuts=feature.cuts)
        elif isinstance(shape, Revolve):
            details = self.revolve(shape)
        else:
            ends = [(shape.first, shape.start), (shape.last, shape.end)]
            details = {
                "sketches": [
                    self.flat(shape.axis, self.at(shape.axis, h), [self.outline(shape.axis, ring)]) for ring, h in ends
                ]
            }
        if number > 1 and not isinstance(shape, Loft):
            self.detail_corners += sum(len(loop) for loop in shape.loops if not isinstance(loop, Circle))
            details["sketches"][0]["fixed"] = self.detail_corners > DIMENSIONED_DETAIL_CORNERS
        return {"kind": kind, "name": name, **details}

    def pad(self, pad: Pad, name: str, *, first: bool, cuts: bool) -> Json:
        middle = self.at(pad.axis, (pad.start + pad.end) / 2)
        depth = self.share(pad.axis, pad.end - pad.start)
        if not first and not cuts:
            depth = self.named(f"{name}Depth", pad.end - pad.start)
            # The end that faces the first feature is the joint, so that end keeps its place.
            if pad.start > self.origin[pad.axis]:
                middle = f"{self.at(pad.axis, pad.start)} + {depth} / 2"
            elif pad.end < self.origin[pad.axis]:
                middle = f"{self.at(pad.axis, pad.end)} - {depth} / 2"
        u, v = across(pad.axis)
        loops: list[Json] = []
        for index, loop in enumerate(pad.loops):
            if not isinstance(loop, Circle):
                loops.append(self.outline(pad.axis, loop))
                continue
            # The circles of a tube follow one dimension, or a change to one could make them cross.
            if first and self.main[u] == self.main[v]:
                diameter = self.share(u, 2 * loop.radius)
            elif index > 0 and isinstance(pad.loops[0], Circle):
                diameter = f"{loop.radius / pad.loops[0].radius:.4f} * Dimensions.{name}Diameter"
            else:
                diameter = self.named(f"{name}Hole{index}" if index else f"{name}Diameter", 2 * loop.radius)
            loops.append({"circle": [self.at(u, loop.centre[0]), self.at(v, loop.centre[1]), diameter]})
        return {"sketches": [self.flat(pad.axis, middle, loops)], "length": depth}

    def revolve(self, revolve: Revolve) -> Json:
        """The sketch's horizontal axis is the one to turn about."""
        u, v = across(revolve.axis)
        loops = [
            polygon([[self.at(revolve.axis, height), self.share(u, radius)] for radius, height in corners(loop)])
            for loop in revolve.loops
        ]
        origin = {"xyz"[u]: self.at(u, revolve.centre[0]), "xyz"[v]: self.at(v, revolve.centre[1])}
        return {"sketches": [{"normal": v, "origin": origin, "loops": loops}]}

    def flat(self, axis: int, level: str, loops: list[Json]) -> Json:
        return {"normal": axis, "origin": {"xyz"[axis]: level}, "loops": loops}

    def outline(self, axis: int, points: Floats) -> Json:
        u, v = across(axis)
        return polygon([[self.at(u, x), self.at(v, y)] for x, y in points])

    def at(self, axis: int, position: float) -> str:
        return self.share(axis, position - self.origin[axis])

    def share(self, axis: int, length: float) -> str:
        share = round(length / self.dimensions[self.main[axis]], 4)
        return f"{share:.4f} * Dimensions.{self.main[axis]}" if share else "0 mm"

    def named(self, name: str, length: float) -> str:
        self.dimensions[name] = round(float(length), 2)
        return f"Dimensions.{name}"


def polygon(points: list[list[str]]) -> Json:
    """Three fitted lines can meet in one point, and FreeCAD refuses a line of no length."""
    return {"outline": [point for index, point in enumerate(points) if point != points[index - 1]]}


def bounds(shape: Shape) -> tuple[Floats, Floats]:
    """The lowest and highest coordinates: along the shape's axis, then across it."""
    if isinstance(shape, Revolve):
        radii, heights = corners(shape.loops[0]).T
        section = np.array([shape.centre - radii.max(), shape.centre + radii.max()])
        start, end = heights.min(), heights.max()
    else:
        outer: Loop = shape.loops[0] if isinstance(shape, Pad) else np.vstack([shape.first, shape.last])
        section, start, end = corners(outer), shape.start, shape.end
    return np.array([start, *section.min(axis=0)]), np.array([end, *section.max(axis=0)])

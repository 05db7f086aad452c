"""The three kinds of feature, each able to say which cells it fills."""

from dataclasses import dataclass

import numpy as np
from grid import Grid, unlayered
from outline import Loop, covers
from surface import Cells, Floats


@dataclass(frozen=True)
class Pad:
    axis: int
    loops: list[Loop]
    start: float
    end: float

    def cells(self, grid: Grid) -> Cells:
        along = grid.centres[self.axis][:, None, None]
        within = (along > self.start) & (along < self.end)
        return unlayered(within & covers(self.loops, *grid.plane(self.axis)), self.axis)


@dataclass(frozen=True)
class Revolve:
    """The loops are drawn in radius and height."""

    axis: int
    loops: list[Loop]
    centre: Floats

    def cells(self, grid: Grid) -> Cells:
        step = grid.cell / 4
        rings = (radii(grid, self.axis, self.centre) / step).astype(int)
        table = covers(self.loops, (np.arange(rings.max() + 1) + 0.5) * step, grid.centres[self.axis][:, None])
        return unlayered(table[:, rings], self.axis)


@dataclass(frozen=True)
class Loft:
    """Straight lines join the corners of two outlines."""

    axis: int
    first: Floats
    last: Floats
    start: float
    end: float

    def cells(self, grid: Grid) -> Cells:
        u, v = grid.plane(self.axis)
        shares = (grid.centres[self.axis] - self.start) / (self.end - self.start)
        filled = np.zeros((len(shares), u.size, v.size), bool)
        for layer in np.flatnonzero((shares > 0) & (shares < 1)):
            filled[layer] = covers([self.first + shares[layer] * (self.last - self.first)], u, v)
        return unlayered(filled, self.axis)


Shape = Pad | Revolve | Loft


@dataclass(frozen=True)
class Feature:
    shape: Shape
    cuts: bool


def radii(grid: Grid, axis: int, centre: Floats) -> Floats:
    u, v = grid.plane(axis)
    distances: Floats = np.hypot(u - centre[0], v - centre[1])
    return distances

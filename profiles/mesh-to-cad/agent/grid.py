"""The part as cubic cells, on which a feature can be tried far more quickly than in FreeCAD."""

import numpy as np
from surface import Cells, Floats, Surface, across

# Empty cells around the part, so that a cut can reach past it.
MARGIN = 3


class Grid:
    def __init__(self, surface: Surface, resolution: int) -> None:
        low, high = surface.triangles.min(axis=(0, 1)), surface.triangles.max(axis=(0, 1))
        self.surface = surface
        self.cell = float(max(high - low)) / resolution
        counts = np.ceil((high - low) / self.cell).astype(int) + 2 * MARGIN
        # Odd fractions keep the cells' centres off the mesh's edges and planes of symmetry.
        first = low + (np.array([0.4871, 0.5093, 0.4937]) - MARGIN) * self.cell
        self.centres: list[Floats] = [first[axis] + np.arange(counts[axis]) * self.cell for axis in range(3)]
        self.part = self._inside((surface.triangles - first) / self.cell)

    def _inside(self, triangles: Floats) -> Cells:
        """Counts the faces that each column of cells enters and leaves."""
        low = np.ceil(triangles.min(axis=1)[:, :2]).astype(int)
        spans = np.floor(triangles.max(axis=1)[:, :2]).astype(int) - low + 1
        columns = spans.prod(axis=1)
        face = np.repeat(np.arange(len(triangles)), columns)
        nth = np.arange(len(face)) - np.repeat(np.cumsum(columns) - columns, columns)
        i, j = low[face, 0] + nth // spans[face, 1], low[face, 1] + nth % spans[face, 1]
        x, y = triangles[face, :, 0] - i[:, None], triangles[face, :, 1] - j[:, None]
        weights = x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - x[:, [2, 0, 1]] * y[:, [1, 2, 0]]
        hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
        totals = weights[hit].sum(axis=1)
        heights = (weights[hit] * triangles[face[hit], :, 2]).sum(axis=1) / totals
        crossings = np.zeros([len(centres) for centres in self.centres], np.int8)
        np.add.at(crossings, (i[hit], j[hit], np.ceil(heights).astype(int)), np.sign(totals).astype(np.int8))
        inside: Cells = crossings.cumsum(axis=2, dtype=np.int8) != 0
        return inside

    def plane(self, axis: int) -> tuple[Floats, Floats]:
        """The coordinates of a layer's cells, as a column and a row."""
        u, v = across(axis)
        return self.centres[u][:, None], self.centres[v][None, :]

    def iou(self, cells: Cells) -> float:
        return int(np.count_nonzero(cells & self.part)) / int(np.count_nonzero(cells | self.part))


def layers(cells: Cells, axis: int) -> Cells:
    """A view with `axis` first."""
    return cells.transpose(axis, *across(axis))


def unlayered(cells: Cells, axis: int) -> Cells:
    return layers(cells, -axis % 3)


def without_slivers(cells: Cells) -> Cells:
    """Drops whatever is only one cell thick."""
    for axis in range(3):
        cells = cells & np.roll(cells, 1, axis)
    for axis in range(3):
        cells = cells | np.roll(cells, -1, axis)
    return cells


def grown(cells: Cells) -> Cells:
    for axis in range(3):
        cells = cells | np.roll(cells, 1, axis) | np.roll(cells, -1, axis)
    return cells


def cavity(cells: Cells, axis: int) -> Cells:
    """The empty cells that have material on all four sides within their layer."""
    enclosed = ~cells
    for side in across(axis):
        enclosed &= np.logical_or.accumulate(cells, side)
        enclosed &= np.flip(np.logical_or.accumulate(np.flip(cells, side), side), side)
    return enclosed

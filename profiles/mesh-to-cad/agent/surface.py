"""A triangle mesh, and what its faces say about axes, centres and flat levels."""

from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Counts: TypeAlias = NDArray[np.intp]
Cells: TypeAlias = NDArray[np.bool_]

# Directions within this many radians count as the same.
SQUARE = 0.001


def across(axis: int) -> list[int]:
    """The two other axes, in right-handed order."""
    return [(axis + 1) % 3, (axis + 2) % 3]


class Surface:
    def __init__(self, triangles: Floats) -> None:
        crossed = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        doubled_areas = np.linalg.norm(crossed, axis=1)
        real = doubled_areas > 0
        self.triangles = triangles[real]
        self.areas = doubled_areas[real] / 2
        self.normals = crossed[real] / doubled_areas[real, None]
        self.centres = self.triangles.mean(axis=1)

    def axes(self, method: str) -> Floats:
        """A rotation whose rows are the axes to model along."""
        return {"world": lambda: np.eye(3), "principal": self._principal_axes, "faces": self._face_axes}[method]()

    def _principal_axes(self) -> Floats:
        # The edges' midpoints integrate a quadratic over a triangle exactly, so the meshing does not matter.
        midpoints = (self.triangles + np.roll(self.triangles, 1, axis=1)).reshape(-1, 3) / 2
        _, vectors = np.linalg.eigh(np.cov(midpoints.T, aweights=np.repeat(self.areas, 3)))
        return frame(vectors[:, 2], vectors[:, 1])

    def _face_axes(self) -> Floats:
        directions = [*self._commonest_normals(8), *self._principal_axes()]
        frames = [frame(a, b) for a in directions for b in directions if abs(a @ b) < 0.9]
        return max(frames, key=self._area_square_to)

    def _commonest_normals(self, count: int) -> Floats:
        signs = np.sign(self.normals @ [0.53, 0.31, 0.79])[:, None]
        rounded = np.round(self.normals * signs / SQUARE).astype(np.int64) @ [1, 1 << 16, 1 << 32]
        _, first, group = np.unique(rounded, return_index=True, return_inverse=True)
        commonest: Floats = self.normals[first[np.argsort(-np.bincount(group, self.areas), kind="stable")[:count]]]
        return commonest

    def _area_square_to(self, axes: Floats) -> float:
        return float(self.areas @ (np.abs(self.normals @ axes.T) < SQUARE).sum(axis=1))

    @cached_property
    def levels(self) -> list[Floats]:
        """For each axis, where the faces that are square to it lie."""
        square = np.abs(self.normals) > np.cos(SQUARE)
        return [np.unique(self.centres[square[:, axis], axis].round(3)) for axis in range(3)]

    def turning_centre(self, axis: int) -> Floats:
        """The point that most normals pass through when seen along `axis`, as all those of a turned part do."""
        normals, centres = self.normals[:, across(axis)], self.centres[:, across(axis)]
        tangents = normals[:, ::-1] * [1, -1]
        offsets = (tangents * centres).sum(axis=1)
        weights = self.areas
        for reach in np.ptp(centres) * np.geomspace(0.2, 0.005, 12):
            weighted = tangents.T * weights
            centre: Floats = np.linalg.lstsq(weighted @ tangents, weighted @ offsets)[0]
            weights = self.areas / (1 + ((tangents @ centre - offsets) / reach) ** 2) ** 2
        return centre


def frame(third: Floats, towards_first: Floats) -> Floats:
    second = np.cross(third, towards_first)
    second /= np.linalg.norm(second)
    return np.array([np.cross(second, third), second, third])


def snapped(position: float, levels: Floats, reach: float) -> float:
    """The nearest level, if one is within reach."""
    near = levels[np.abs(levels - position) <= reach]
    return float(near[np.argmin(np.abs(near - position))]) if len(near) else position

"""Turns a picture of a section into a few lines and circles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import numpy as np
from surface import Cells, Floats, snapped


@dataclass(frozen=True)
class Circle:
    centre: Floats
    radius: float


Loop: TypeAlias = Circle | Floats


@dataclass(frozen=True)
class Picture:
    """How much of each cell is material, from 0 to 1, and where on each axis the mesh has flat faces."""

    fill: Floats
    origin: tuple[float, float]
    cell: float
    levels: tuple[Floats, Floats]


def largest_region(picture: Picture, max_corners: int, *, circles: bool) -> list[Loop]:
    """The outer loop of the largest region, then those of its holes that can be drawn without crossing another."""
    traced = sorted(trace(picture), key=area, reverse=True)
    if not traced or area(traced[0]) < 4 * picture.cell**2:
        return []
    holes = [loop for loop in reversed(traced) if area(loop) < -4 * picture.cell**2 and covers([traced[0]], *loop[0])]
    loops: list[Loop] = []
    for points in [traced[0], *holes]:
        fitting = (loop for loop in drawings(points, picture, max_corners, circles) if not crossed([*loops, loop]))
        loops += islice(fitting, 1)
        if not loops:
            break
    return loops


def drawings(points: Floats, picture: Picture, max_corners: int, circles: bool) -> Iterator[Loop]:
    """Ways to draw a traced loop, the truest first."""
    if circles and (circle := as_circle(points, picture.cell)):
        yield circle
    for tolerance in picture.cell * np.geomspace(0.6, 12, 14):
        polygon = simplified(points, tolerance, picture)
        if 3 <= len(polygon) <= max_corners:
            yield polygon


def trace(picture: Picture) -> list[Floats]:
    """The half-full contours: anticlockwise around material, clockwise around holes."""
    fill = np.pad(picture.fill, 1)
    solid = fill > 0.5
    sides = {
        (int(i), int(j), di, dj)
        for di, dj in [(1, 0), (0, 1), (-1, 0), (0, -1)]
        for i, j in np.argwhere(solid & ~np.roll(solid, (-di, -dj), (0, 1)))
    }
    loops = []
    while sides:
        points = []
        side = min(sides)
        while side in sides:
            sides.remove(side)
            i, j, di, dj = side
            share = (fill[i, j] - 0.5) / (fill[i, j] - fill[i + di, j + dj])
            points.append((i - 1 + share * di, j - 1 + share * dj))
            if not solid[i - dj, j + di]:
                side = (i, j, -dj, di)
            elif not solid[i - dj + di, j + di + dj]:
                side = (i - dj, j + di, di, dj)
            else:
                side = (i - dj + di, j + di + dj, dj, -di)
        loops.append(np.array(points) * picture.cell + picture.origin)
    return loops


def as_circle(points: Floats, tolerance: float) -> Circle | None:
    solution = np.linalg.lstsq(np.column_stack([2 * points, np.ones(len(points))]), (points**2).sum(axis=1))[0]
    distances = np.linalg.norm(points - solution[:2], axis=1)
    radius = float(distances.mean())
    return Circle(solution[:2], radius) if np.abs(distances - radius).max() < min(tolerance, radius / 4) else None


def simplified(points: Floats, tolerance: float, picture: Picture) -> Floats:
    """Splits the loop into nearly straight runs, fits a line to each, and puts corners where the lines meet."""
    start = int(np.argmax(np.linalg.norm(points - points.mean(axis=0), axis=1)))
    closed = np.concatenate([points[start:], points[: start + 1]])
    far = int(np.argmax(np.linalg.norm(closed - closed[0], axis=1)))
    # A run of two points is only the bevel that tracing puts on a sharp corner.
    runs = [run for half in (closed[: far + 1], closed[far:]) for run in straight_runs(half, tolerance) if len(run) > 2]
    lines = [fitted_line(run, picture) for run in runs]
    found = []
    for index, run in enumerate(runs):
        (before, offset_before), (normal, offset) = lines[index - 1], lines[index]
        corner = (runs[index - 1][-1] + run[0]) / 2
        if abs(cross(before, normal)) > 0.05:
            meeting = np.linalg.solve([before, normal], [offset_before, offset])
            corner = meeting if np.linalg.norm(meeting - corner) < 2 * (tolerance + picture.cell) else corner
        elif abs(offset * (before @ normal) - offset_before) < picture.cell / 10:
            continue
        found.append(corner)
    return np.array(found).reshape(-1, 2)


def straight_runs(points: Floats, tolerance: float) -> list[Floats]:
    """Douglas and Peucker's splitting."""
    chord = points[-1] - points[0]
    strays = np.abs(cross(points - points[0], chord)) / np.linalg.norm(chord)
    worst = int(np.argmax(strays))
    if strays[worst] <= tolerance:
        return [points]
    return straight_runs(points[: worst + 1], tolerance) + straight_runs(points[worst:], tolerance)


def fitted_line(run: Floats, picture: Picture) -> tuple[Floats, float]:
    """A normal and an offset. A run that is nearly level or upright is made so, on a near face of the mesh if any."""
    inner = run[1:-1] if len(run) > 3 else run
    for axis in range(2):
        middle = float(np.median(inner[:, axis]))
        if np.mean(np.abs(inner[:, axis] - middle) < picture.cell / 4) > 0.8:
            return np.eye(2)[axis], snapped(middle, picture.levels[axis], 0.7 * picture.cell)
    normal = np.linalg.eigh(np.cov(inner.T))[1][:, 0]
    return normal, float(normal @ inner.mean(axis=0))


def corners(loop: Loop) -> Floats:
    if isinstance(loop, Circle):
        angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        ring: Floats = loop.centre + loop.radius * np.column_stack([np.cos(angles), np.sin(angles)])
        return ring
    return loop


def cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def area(points: Floats) -> float:
    return float(cross(points, np.roll(points, -1, axis=0)).sum() / 2)


def edges(loops: list[Loop]) -> tuple[Floats, Floats]:
    rings = [corners(loop) for loop in loops]
    return np.concatenate(rings), np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])


def crossed(loops: list[Loop]) -> bool:
    starts, ends = edges(loops)
    along = (ends - starts)[:, None]
    straddles = cross(along, starts - starts[:, None]) * cross(along, ends - starts[:, None]) < -1e-9
    return bool((straddles & straddles.T).any())


def covers(loops: list[Loop], u: Floats, v: Floats) -> Cells:
    """Which of the points lie in the region."""
    inside: Cells = np.zeros(np.broadcast(u, v).shape, bool)
    for (u0, v0), (u1, v1) in zip(*edges(loops), strict=True):
        if v0 != v1:
            inside ^= ((v0 > v) != (v1 > v)) & (u < u0 + (v - v0) * (u1 - u0) / (v1 - v0))
    return inside

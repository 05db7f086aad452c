"""Fits one feature of each kind: it should fill the `wanted` cells and keep out of the `unwanted` ones."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from features import Loft, Pad, Revolve, radii
from grid import Grid, layers
from outline import Picture, corners, largest_region
from surface import Cells, Counts, Floats, across, snapped

LOFT_SIDES = 16


def pad(grid: Grid, axis: int, wanted: Cells, unwanted: Cells, max_corners: int) -> Pad | None:
    """Tries each pair of layers at which the section changes much, and outlines what lies mostly between the best."""
    wanted, unwanted = layers(wanted, axis), layers(unwanted, axis)
    changes = np.count_nonzero(wanted[1:] != wanted[:-1], axis=(1, 2))
    used = np.flatnonzero(wanted.any(axis=(1, 2)))
    breaks = sorted({used[0], used[-1] + 1, *(np.argsort(-changes, kind="stable")[:10] + 1)})
    worth = wanted.astype(np.int16) - unwanted
    below = {layer: worth[:layer].sum(axis=0, dtype=np.int16) for layer in breaks}
    first, last = max(combinations(breaks, 2), key=lambda pair: np.maximum(below[pair[1]] - below[pair[0]], 0).sum())
    u, v = across(axis)
    fill = share(wanted[first:last].sum(axis=0), unwanted[first:last].sum(axis=0))
    levels = grid.surface.levels
    picture = Picture(fill, (grid.centres[u][0], grid.centres[v][0]), grid.cell, (levels[u], levels[v]))
    loops = largest_region(picture, max_corners, circles=True)
    return Pad(axis, loops, boundary(grid, axis, first), boundary(grid, axis, last)) if loops else None


def revolve(grid: Grid, axis: int, wanted: Cells, unwanted: Cells, max_corners: int) -> Revolve | None:
    """Outlines the rings about the axis that are mostly wanted."""
    centre = grid.surface.turning_centre(axis)
    rings = (radii(grid, axis, centre) / grid.cell).astype(int)

    def by_ring(cells: Cells) -> Counts:
        return np.array([np.bincount(rings[layer], minlength=rings.max() + 1) for layer in layers(cells, axis)]).T

    fill = share(by_ring(wanted), by_ring(unwanted))
    origin = (grid.cell / 2, grid.centres[axis][0])
    picture = Picture(fill, origin, grid.cell, (np.zeros(1), grid.surface.levels[axis]))
    loops = largest_region(picture, max_corners, circles=False)
    return Revolve(axis, [np.maximum(corners(loop), [0, -np.inf]) for loop in loops], centre) if loops else None


def loft(grid: Grid, axis: int, wanted: Cells) -> Loft | None:
    """Wraps each layer in a convex outline, and follows each side of it from layer to layer with a straight line."""
    wanted = layers(wanted, axis)
    used = np.flatnonzero(wanted.any(axis=(1, 2)))
    if len(used) < 6:
        return None
    angles = np.arange(LOFT_SIDES) * 2 * np.pi / LOFT_SIDES
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    u, v = (grid.centres[side] for side in across(axis))
    rims = wanted & ~(np.roll(wanted, 1, 2) & np.roll(wanted, -1, 2))
    reaches = []
    for layer in used[1:-1]:
        i, j = np.nonzero(rims[layer])
        reaches.append((np.column_stack([u[i], v[j]]) @ normals.T).max(axis=0))
    # The outermost centres lie short of the surface: by half a cell on average, and less on a slanted side.
    short = np.where(np.abs(normals).max(axis=1) > 0.99, 0.5, 0.25) * grid.cell
    slopes, offsets = np.polyfit(grid.centres[axis][used[1:-1]], np.array(reaches) + short, 1)
    start, end = boundary(grid, axis, used[0]), boundary(grid, axis, used[-1] + 1)
    first, last = (convex_outline(normals, offsets + slopes * height, grid.cell / 4) for height in (start, end))
    return None if first is None or last is None else Loft(axis, first, last, start, end)


def opened(hollow: Loft, outside: Loft, reach: float) -> Loft:
    """Lengthens a cavity at each end that it shares with the outside, so that it leaves no skin there."""
    start = hollow.start - reach * (hollow.start < outside.start + reach)
    end = hollow.end + reach * (hollow.end > outside.end - reach)
    slope = (hollow.last - hollow.first) / (hollow.end - hollow.start)
    first, last = (hollow.first + slope * (height - hollow.start) for height in (start, end))
    return replace(hollow, first=first, last=last, start=start, end=end)


def convex_outline(normals: Floats, reaches: Floats, shortest: float) -> Floats | None:
    """The corners between evenly turned sides, each moved in until it has some length."""
    cosine, sine = normals[1]
    for _ in range(50):
        limits = (np.roll(reaches, 1) + np.roll(reaches, -1) - shortest * sine) / (2 * cosine)
        if (reaches <= limits + shortest * sine / 4).all():
            pairs = np.stack([normals, np.roll(normals, -1, axis=0)], axis=1)
            return np.linalg.solve(pairs, np.column_stack([reaches, np.roll(reaches, -1)])[..., None])[..., 0]
        reaches = np.minimum(reaches, limits)
    return None


def share(wanted: Counts, unwanted: Counts) -> Floats:
    shares: Floats = wanted / np.maximum(wanted + unwanted, 1)
    return shares


def boundary(grid: Grid, axis: int, layer: int) -> float:
    """Where a layer begins."""
    return snapped(grid.centres[axis][0] + (layer - 0.5) * grid.cell, grid.surface.levels[axis], 0.6 * grid.cell)

"""Chooses features one step at a time, each time the one that brings the model closest to the part."""

from collections.abc import Iterator

import fit
import numpy as np
from features import Feature
from grid import Grid, cavity, grown, without_slivers
from settings import Settings
from surface import Cells

Step = list[Feature]


def plan(grid: Grid, settings: Settings) -> list[Feature]:
    features: list[Feature] = []
    built = np.zeros_like(grid.part)
    for _ in range(settings.max_steps):
        steps = further_steps(grid, built, settings) if features else first_steps(grid, settings)
        tried = [(step, after) for step in steps if (after := applied(grid, built, step)) is not None]
        if not tried:
            break
        step, after = max(tried, key=lambda outcome: grid.iou(outcome[1]))
        if features and grid.iou(after) - grid.iou(built) < settings.min_gain:
            break
        features, built = features + step, after
    return features


def applied(grid: Grid, built: Cells, step: Step) -> Cells | None:
    """The model after the step, unless the step would float free of it."""
    for feature in step:
        cells = feature.shape.cells(grid)
        if built.any() and not (cells & built).any():
            return None
        built = built & ~cells if feature.cuts else built | cells
    return built


def first_steps(grid: Grid, settings: Settings) -> Iterator[Step]:
    yield from swept(grid, grid.part, ~grid.part, settings, cuts=False)
    for axis in range(3 if settings.loft else 0):
        outside = fit.loft(grid, axis, grid.part)
        if outside:
            hollow = fit.loft(grid, axis, without_slivers(cavity(grid.part, axis)))
            inside = [Feature(fit.opened(hollow, outside, grid.cell), cuts=True)] if hollow else []
            yield [Feature(outside, cuts=False), *inside]


def further_steps(grid: Grid, built: Cells, settings: Settings) -> Iterator[Step]:
    """What is missing reaches a little into the model, to join it; what is surplus reaches out of it, to cut clean."""
    part = grid.part
    missing = without_slivers(part & ~built)
    yield from swept(grid, missing | (grown(missing) & part & built), ~part & ~built, settings, cuts=False)
    if settings.cut:
        surplus = without_slivers(built & ~part)
        yield from swept(grid, surplus | (grown(surplus) & ~part & ~built), part & built, settings, cuts=True)


def swept(grid: Grid, wanted: Cells, unwanted: Cells, settings: Settings, *, cuts: bool) -> Iterator[Step]:
    if not wanted.any():
        return
    for fitter in (fit.pad, fit.revolve) if settings.revolve else (fit.pad,):
        for axis in range(3):
            if shape := fitter(grid, axis, wanted, unwanted, settings.max_corners):
                yield [Feature(shape, cuts)]

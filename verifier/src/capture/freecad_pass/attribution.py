"""Finds how much of a part's surface each step of its history gave."""

from collections.abc import Iterator
from typing import Any

import Part

from .document import takes_shape_from_elsewhere
from .geometry import Patch, patches

# Less than this share of a face is rounding.
SLIVER = 1e-6
EDGE_FEATURES = ("PartDesign::Fillet", "PartDesign::Chamfer", "Part::Fillet", "Part::Chamfer")

Step = tuple[Any, list[Patch]]


def area_by_maker(final: Any, history: list[Any]) -> dict[str, float]:
    """Each spot of the surface belongs to the first step with a face that covers it."""
    steps = list(with_new_faces(history))
    made = {item.Name: 0.0 for item in history}
    for patch in patches(final):
        shares: dict[str, float] = {}
        for item, area in coverage(patch, steps):
            maker = credited(item, area, shares, history)
            shares[maker] = shares.get(maker, 0.0) + area
            made[maker] += area
    return made


def with_new_faces(history: list[Any]) -> Iterator[Step]:
    seen: set[tuple[float, ...]] = set()
    for item in history:
        fresh = [p for p in patches(item.Shape) if p.key not in seen]
        seen.update(p.key for p in fresh)
        yield item, fresh


def coverage(patch: Patch, steps: list[Step]) -> Iterator[tuple[Any, float]]:
    """Each step that has the face's surface, and the area of the face that it is the first to cover."""
    rest, left = patch.face, patch.area
    for item, fresh in steps:
        if any(other.key == patch.key for other in fresh):
            yield item, left
            return
        for other in filter(patch.lies_on, fresh):
            try:
                area = rest.common(other.face).Area
                is_all = area > left - patch.area * SLIVER
                if area > 0 and not is_all:
                    rest = rest.cut(other.face)
            except (Part.OCCError, ValueError):
                continue
            yield item, left if is_all else area
            if is_all:
                return
            left -= area


def credited(item: Any, area: float, shares: dict[str, float], history: list[Any]) -> str:
    """The step's own name, unless it only spreads a surface that the steps in `shares` had before it."""
    older = {name: share for name, share in shares.items() if name != item.Name}
    if older and item.TypeId in EDGE_FEATURES and area <= max(older.values()):
        return max(older, key=lambda name: older[name])
    if older and copies_sketch_features(item):
        # The last of them, which rests on all that the others do.
        return str(next((o for o in reversed(history) if o in item.Originals), item).Name)
    return str(item.Name)


def copies_sketch_features(item: Any) -> bool:
    if not item.isDerivedFrom("PartDesign::Transformed") or takes_shape_from_elsewhere(item):
        return False
    # The first mode copies features, and the second the whole shape.
    of_features = item.getEnumerationsOfProperty("TransformMode").index(item.TransformMode) == 0
    return bool(of_features and all(o.isDerivedFrom("PartDesign::ProfileBased") for o in item.Originals))

"""Opens a model, rebuilds all of it, and finds its parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import FreeCAD
import Part

from . import dimensions, geometry
from .errors import Unmeasurable


class ModelPart:
    """A finished shape in the document: a Body, a Part object that nothing consumes, or a link to one."""

    def __init__(self, item: Any) -> None:
        self.item = item
        self.source = item.getLinkedObject(True)

    def shape(self) -> Any:
        shape = Part.getShape(self.item)
        group = self.item.getParentGeoFeatureGroup()
        return shape.transformed(group.getGlobalPlacement().Matrix) if group and not shape.isNull() else shape

    def local_shape(self) -> Any:
        """The shape in the frame of its own features."""
        tip = self.source.Tip if is_body(self.source) else None
        return (tip or self.source).Shape

    def history(self) -> list[Any]:
        """Every object with a shape that this part is made from, earliest first."""
        last = (self.source.Tip if is_body(self.source) else None) or self.source
        needed = {o.FullName for o in last.OutListRecursive} | {last.FullName}
        ordered = [o for o in reversed(last.Document.TopologicalSortedObjects) if o.FullName in needed]
        return [o for o in ordered if has_shape(o) and not getattr(o, "Suppressed", False)]


class Model:
    def __init__(self, path: str, exclude: list[str]) -> None:
        self.document = load(path)
        # Read before the rebuild, which may show or hide features.
        self.shown = {o.Name for o in self.document.Objects if is_shown(o)}
        rebuild_everything(self.document)
        self.parts = find_parts(self.document, self.shown)
        self.exclude = exclude

    def is_judged(self, part: ModelPart) -> bool:
        return part.item.Label not in self.exclude

    def part(self, name: str) -> ModelPart:
        found = [p for p in self.parts if p.item.Label == name] or [p for p in self.parts if p.item.Name == name]
        if len(found) != 1:
            labels = ", ".join(p.item.Label for p in self.parts) or "none"
            raise Unmeasurable(f"the model needs exactly one part labelled {name}; its parts are: {labels}")
        return found[0]

    def whole_shape(self) -> Any:
        return geometry.solids_of([p.shape() for p in self.parts])

    def judged_shape(self) -> Any:
        parts = [p for p in self.parts if self.is_judged(p)]
        # A lone part is probed in its own frame, where its sides change one at a time whatever its pose.
        return geometry.solids_of([parts[0].local_shape()] if len(parts) == 1 else [p.shape() for p in parts])

    def shape_of(self, name: str | None) -> Any:
        shape = self.whole_shape() if name is None else geometry.solids_of([self.part(name).shape()])
        if not shape.Solids:
            raise Unmeasurable(f"{name or 'the model'} holds no solid")
        return shape

    def describe(self) -> dict[str, Any]:
        objects = self.document.Objects
        return {
            "objects": [self.describe_object(o) for o in objects],
            "parts": [self.describe_part(p) for p in self.parts],
            "sketches": [describe_sketch(o) for o in objects if o.isDerivedFrom("Sketcher::SketchObject")],
        }

    def describe_object(self, item: Any) -> dict[str, Any]:
        drawn = has_shape(item) or is_link(item) or hasattr(item, "Mesh") or hasattr(item, "Points")
        return {
            "name": item.Name,
            "label": item.Label,
            "type_id": item.TypeId,
            "error": None if item.isValid() else item.getStatusString(),
            "shown": drawn and item.Name in self.shown,
            "keeps_stored_shape": takes_shape_from_elsewhere(item),
        }

    def describe_part(self, part: ModelPart) -> dict[str, Any]:
        shape = part.shape()
        tip = part.source.Tip if is_body(part.source) else None
        vendors = {p.item.Name for p in self.parts if not self.is_judged(p)}
        return {
            "name": part.item.Name,
            "label": part.item.Label,
            "is_body": is_body(part.item),
            "judged": self.is_judged(part),
            "tip": tip.Name if tip else None,
            "solids": len(shape.Solids),
            "faces": len(shape.Faces),
            "area": 0.0 if shape.isNull() else shape.Area,
            "flaw": geometry.flaw(shape),
            # Being positioned or sized from a vendor's part is not being made from it.
            "history": [o.Name for o in part.history() if o.Name not in vendors],
        }

    @contextmanager
    def changed(self, values: dict[str, float]) -> Iterator[None]:
        """The model with other values for some named dimensions. Raises if it does not rebuild cleanly."""
        if not values:
            yield
            return
        solids = [len(p.shape().Solids) for p in self.parts]
        broken = {o.Name for o in self.document.Objects if not o.isValid()}
        targets = [(dimensions.find(self.document, name), value) for name, value in values.items()]
        try:
            for dimension, value in targets:
                dimension.change(value)
            self.document.recompute()
            self.require_clean(broken, solids)
            yield
        finally:
            for dimension, _ in targets:
                dimension.restore()
            self.document.recompute()

    def require_clean(self, already_broken: set[str], solids: list[int]) -> None:
        for item in self.document.Objects:
            if not item.isValid() and item.Name not in already_broken:
                raise Unmeasurable(f"{item.Label} fails to rebuild ({item.getStatusString().strip()})")
        for part, count in zip(self.parts, solids, strict=True):
            shape = part.shape()
            if len(shape.Solids) != count:
                raise Unmeasurable(f"{part.item.Label} becomes {len(shape.Solids)} solids")
            if count and self.is_judged(part) and not shape.isValid():
                raise Unmeasurable(f"{part.item.Label} becomes an invalid solid")


def load(path: str) -> Any:
    if path.endswith(".FCStd"):
        return FreeCAD.openDocument(path)
    import Import

    document = FreeCAD.newDocument("Imported")
    Import.insert(path, document.Name)
    return document


def rebuild_everything(document: Any) -> None:
    """A plain recompute after opening rebuilds nothing: the shapes come from the file."""
    document.RecomputesFrozen = False
    for item in document.Objects:
        item.NoTouch = False
        item.touch()
    document.recompute()


def has_shape(item: Any) -> bool:
    return bool(item.isDerivedFrom("Part::Feature"))


def is_body(item: Any) -> bool:
    return bool(item.isDerivedFrom("PartDesign::Body"))


def is_link(item: Any) -> bool:
    return bool(item.isDerivedFrom("App::Link"))


def is_shown(item: Any) -> bool:
    group = item.getParentGeoFeatureGroup()
    return bool(item.Visibility) and (group is None or is_shown(group))


def takes_shape_from_elsewhere(item: Any) -> bool:
    if any(path.lstrip(".") == "Shape" for path, _ in item.ExpressionEngine):
        return True
    is_binder = "ShapeBinder" in item.TypeId
    return is_binder and (not item.Support or getattr(item, "BindMode", "Synchronized") != "Synchronized")


def is_consumed(item: Any) -> bool:
    """Whether the object is a step towards another shape. Being referred to, as by a binder, is not that."""
    group = item.getParentGeoFeatureGroup()
    if group is not None and is_body(group):
        return True
    operands = ("Base", "Tool", "Shapes", "Links", "Source", "Objects", "BaseFeature", "Group")
    for user in filter(has_shape, item.InList):
        for name in operands:
            used = getattr(user, name, None)
            if used is item or (isinstance(used, list) and item in used):
                return True
    return False


def find_parts(document: Any, shown: set[str]) -> list[ModelPart]:
    ends = [o for o in document.Objects if has_shape(o.getLinkedObject(True)) and not is_consumed(o)]
    solid = [o for o in ends if is_body(o) or Part.getShape(o).Solids]
    linked = {o.getLinkedObject(True).Name for o in solid if is_link(o)}
    # A hidden Body still counts, unless it is only the original of a link. Other hidden shapes are scaffolding.
    kept = [o for o in solid if o.Name in shown or (is_body(o) and o.Name not in linked)]
    return [ModelPart(o) for o in kept or solid]


def describe_sketch(sketch: Any) -> dict[str, Any]:
    return {
        "name": sketch.Name,
        "label": sketch.Label,
        "freedoms": max(sketch.DoF, 0),
        "blocked": sum(c.Type == "Block" and c.IsActive for c in sketch.Constraints),
    }

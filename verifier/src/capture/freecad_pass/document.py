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

    def tip(self) -> Any:
        return self.source.Tip if is_body(self.source) else None

    def last_step(self) -> Any:
        """A Body shows what its tip makes, unless its own shape is bound to another."""
        return self.source if takes_shape_from_elsewhere(self.source) else self.tip() or self.source

    def local_shape(self) -> Any:
        """The shape in the frame of its own features."""
        return self.last_step().Shape

    def history(self) -> list[Any]:
        """Every object with a shape that this part is made from, earliest first."""
        return [o for o in inputs_first(self.last_step()) if has_shape(o) and not is_suppressed(o)]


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
        shape = self.whole_shape() if name is None else self.part(name).shape()
        return measurable(shape, name or "the model")

    def shapes_of(self, names: list[str]) -> list[Any]:
        """Of each part, if none is named."""
        if not self.parts:
            raise Unmeasurable("the model holds no solid")
        return [measurable(p.shape(), p.item.Label) for p in [self.part(name) for name in names] or self.parts]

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
        tip = part.tip()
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


def measurable(shape: Any, subject: str) -> Any:
    if not shape.Solids:
        raise Unmeasurable(f"{subject} holds no solid")
    # Its negative volume would cancel that of other solids.
    if any(solid.Volume < 0 for solid in shape.Solids):
        raise Unmeasurable(f"{subject} holds a solid that is inside out; reverse or remove it")
    return geometry.solids_of([shape])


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


def inputs_first(last: Any) -> Iterator[Any]:
    """`last` after all that it rests on, older branches first. FreeCAD's own order differs from run to run."""
    seen = set()
    stack = [(last, False)]
    while stack:
        item, is_ready = stack.pop()
        if is_ready:
            yield item
        elif item.Name not in seen:
            seen.add(item.Name)
            inputs = sorted((o for o in item.OutList if o.Document is item.Document), key=lambda o: -o.ID)
            stack += [(item, True), *((o, False) for o in inputs)]


def has_shape(item: Any) -> bool:
    return bool(item.isDerivedFrom("Part::Feature"))


def is_body(item: Any) -> bool:
    return bool(item.isDerivedFrom("PartDesign::Body"))


def is_link(item: Any) -> bool:
    return bool(item.isDerivedFrom("App::Link"))


def is_shown(item: Any) -> bool:
    group = item.getParentGeoFeatureGroup()
    return bool(item.Visibility) and (group is None or is_shown(group))


def is_suppressed(item: Any) -> bool:
    """Whether it only passes on the shape before it. A property of that name can be added to any object."""
    is_feature = item.isDerivedFrom("PartDesign::Feature")
    return bool(is_feature and getattr(item, "Suppressed", False) and not takes_shape_from_elsewhere(item))


def takes_shape_from_elsewhere(item: Any) -> bool:
    # Any of its shapes: a pattern copies a feature's AddSubShape.
    bound = dimensions.bound_paths(item).intersection(item.PropertiesList)
    if any(item.getTypeIdOfProperty(name) == "Part::PropertyPartShape" for name in bound):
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

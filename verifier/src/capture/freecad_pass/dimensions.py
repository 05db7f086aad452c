"""Finds a document's named dimensions and changes them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import FreeCAD

from .errors import Unmeasurable

CONSTRAINTS = {"Distance", "DistanceX", "DistanceY", "Radius", "Diameter", "Angle"}
STEP = r"<<.*?>>|\w+"
PATH = re.compile(rf"(?:{STEP})(?:\.(?:{STEP}))*")
CELL = re.compile(r"[A-Z]{1,2}\d+")


@dataclass
class Dimension:
    """Values are in millimetres and degrees. A derived dimension follows others and cannot be set."""

    owner: Any
    key: str
    original: Any
    derived: bool

    @property
    def name(self) -> str:
        return f"{self.owner.Label}.{self.key}"

    @property
    def value(self) -> float:
        return float(getattr(self.original, "Value", self.original))

    def change(self, value: float) -> None:
        if isinstance(self.original, FreeCAD.Units.Quantity):
            new = FreeCAD.Units.Quantity(value, self.original.Unit)
        else:
            new = round(value) if isinstance(self.original, int) and value == round(value) else value
        try:
            self.write(new)
        except (ValueError, TypeError, RuntimeError) as error:
            raise Unmeasurable(f"FreeCAD refuses {value:g} for {self.name} ({error})") from error

    def restore(self) -> None:
        self.write(self.original)

    def write(self, value: Any) -> None:
        setattr(self.owner, self.key, value)


class Constraint(Dimension):
    def write(self, value: Any) -> None:
        self.owner.setDatum(self.key, value)


class Cell(Dimension):
    def write(self, value: Any) -> None:
        self.owner.set(self.owner.getCellFromAlias(self.key) or self.key, f"={value}")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | FreeCAD.Units.Quantity) and not isinstance(value, bool)


def is_sheet(item: Any) -> bool:
    return bool(item.isDerivedFrom("Spreadsheet::Sheet"))


def bound_paths(item: Any) -> set[str]:
    return {path.lstrip(".") for path, _ in item.ExpressionEngine}


def references(item: Any, expression: str) -> Iterator[tuple[Any, str]]:
    """The numeric properties that an expression of `item` reads, by object name, by label or on `item` itself."""
    for path in PATH.findall(expression):
        first, *rest = [step.removeprefix("<<").removesuffix(">>") for step in re.findall(STEP, path)]
        named = item.Document.getObject(first) or next(iter(item.Document.getObjectsByLabel(unescape(first))), None)
        owner, key = (named, rest[0]) if named and rest else (item, first)
        if is_sheet(owner) and CELL.fullmatch(key) and hasattr(owner, key):
            key = owner.getAlias(key) or key
        # A spreadsheet does not list its aliases among its properties.
        if (is_sheet(owner) or key in owner.PropertiesList) and is_number(getattr(owner, key, None)):
            yield owner, key


def unescape(label: str) -> str:
    return re.sub(r"\\(.)", r"\1", label)


def expressions(item: Any) -> list[str]:
    cells = [item.getContents(cell) for cell in item.getUsedCells()] if is_sheet(item) else []
    return [text for _, text in item.ExpressionEngine] + [text for text in cells if text.startswith("=")]


def property_dimension(owner: Any, key: str) -> Dimension:
    if not is_sheet(owner):
        return Dimension(owner, key, getattr(owner, key), key in bound_paths(owner))
    content = owner.getContents(owner.getCellFromAlias(key) or key)
    derived = any(references(owner, content)) or ".Constraints" in content
    return Cell(owner, key, getattr(owner, key), derived)


def constraint_dimensions(sketch: Any) -> Iterator[Dimension]:
    bound = bound_paths(sketch)
    for index, constraint in enumerate(sketch.Constraints):
        if constraint.Name and constraint.Type in CONSTRAINTS and constraint.IsActive:
            paths = {f"Constraints.{constraint.Name}", f"Constraints.<<{constraint.Name}>>", f"Constraints[{index}]"}
            derived = not constraint.Driving or bool(paths & bound)
            yield Constraint(sketch, constraint.Name, sketch.getDatum(index), derived)


def every(document: Any) -> list[Dimension]:
    found: dict[tuple[str, str], Dimension] = {}
    for item in document.Objects:
        for expression in expressions(item):
            for owner, key in references(item, expression):
                if (owner.Name, key) not in found:
                    found[owner.Name, key] = property_dimension(owner, key)
        if item.isDerivedFrom("Sketcher::SketchObject"):
            found.update({(item.Name, d.key): d for d in constraint_dimensions(item)})
    return list(found.values())


def describe(document: Any) -> list[dict[str, Any]]:
    return [
        {"name": d.name, "value": d.value, "derived": d.derived, "whole": isinstance(d.original, int)}
        for d in every(document)
    ]


def find(document: Any, name: str) -> Dimension:
    """The dimension that can be set and is called `name`, with or without its owner's label."""
    found = [d for d in every(document) if name in (d.name, d.key) and not d.derived]
    if not found:
        raise Unmeasurable(f"no driving dimension is named {name}, or no expression uses it")
    if len(found) > 1:
        raise Unmeasurable(f"several dimensions are named {name}: {', '.join(d.name for d in found)}")
    return found[0]

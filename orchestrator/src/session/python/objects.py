"""Creates, edits and describes document objects from the plain values that XML-RPC carries."""

from collections.abc import Callable
from typing import Any

import FreeCAD

Plain = dict[str, Any]


def vector(value: Any) -> Any:
    if isinstance(value, dict):
        return FreeCAD.Vector(*(value.get(axis, 0) for axis in "xyz"))
    return FreeCAD.Vector(*value)


def placement(value: Plain) -> Any:
    turn = value.get("Rotation", {})
    rotation = FreeCAD.Rotation(vector(turn.get("Axis", (0, 0, 1))), turn.get("Angle", 0))
    return FreeCAD.Placement(vector(value.get("Base", value.get("Position", {}))), rotation)


def find(document: Any, name: str) -> Any:
    found = document.getObject(name)
    if found is None:
        raise ValueError(f"Object '{name}' not found in document '{document.Name}'")
    return found


def links(document: Any, value: Any) -> Any:
    """A name becomes its object. In a pair such as (name, "Face1"), only the first part is a name."""
    if isinstance(value, str):
        return find(document, value)
    if isinstance(value, list) and len(value) == 2 and document.getObject(str(value[1])) is None:
        name, part = value
        if isinstance(name, str):
            return (find(document, name), part)
    return [links(document, item) for item in value] if isinstance(value, list) else value


def set_properties(target: Any, properties: Plain) -> None:
    for name, value in properties.items():
        if name == "ViewObject":
            continue  # There is no view without a GUI.
        kind = target.getTypeIdOfProperty(name)
        if "Placement" in kind:
            value = placement(value)
        elif "Link" in kind:
            value = links(target.Document, value)
        elif "VectorList" in kind:
            value = [vector(point) for point in value]
        elif isinstance(getattr(target, name), FreeCAD.Vector):
            value = vector(value)
        setattr(target, name, value)


def make_tube(document: Any, name: str, _: Plain) -> Any:
    from BasicShapes import Shapes

    return Shapes.addTube(document, name)


def draft_maker(function: str, *needed: str) -> Callable[[Any, str, Plain], Any]:
    def make(document: Any, name: str, properties: Plain) -> Any:
        import Draft

        FreeCAD.setActiveDocument(document.Name)
        arguments = [[vector(p) for p in properties[key]] if key == "Points" else properties[key] for key in needed]
        made = getattr(Draft, function)(*arguments)
        made.Label = name
        return made

    return make


# Types that are written in Python, which `addObject` does not know.
MAKERS = {
    "Part::Tube": make_tube,
    "Draft::Circle": draft_maker("make_circle", "Radius"),
    "Draft::Rectangle": draft_maker("make_rectangle", "Length", "Height"),
    "Draft::Polygon": draft_maker("make_polygon", "FacesNumber", "Radius"),
    "Draft::Wire": draft_maker("make_wire", "Points"),
}


def create(document: Any, kind: str, name: str, properties: Plain) -> Any:
    return MAKERS[kind](document, name, properties) if kind in MAKERS else document.addObject(kind, name)


def plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | float):
        return value
    if isinstance(value, int) and abs(value) < 2**31:
        return value
    if isinstance(value, FreeCAD.Vector):
        return {"x": value.x, "y": value.y, "z": value.z}
    if isinstance(value, FreeCAD.Placement):
        rotation = {"Axis": plain(value.Rotation.Axis), "Angle": value.Rotation.Angle}
        return {"Base": plain(value.Base), "Rotation": rotation}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.Name if isinstance(value, FreeCAD.DocumentObject) else str(value)


def describe_shape(shape: Any) -> Plain | None:
    if shape is None or shape.isNull():
        return None
    counts = {"VertexCount": len(shape.Vertexes), "EdgeCount": len(shape.Edges), "FaceCount": len(shape.Faces)}
    return {"Volume": shape.Volume, "Area": shape.Area, **counts}


def describe(target: Any) -> Plain:
    return {
        "Name": target.Name,
        "Label": target.Label,
        "TypeId": target.TypeId,
        "Properties": {name: plain(getattr(target, name, None)) for name in target.PropertiesList},
        "Placement": plain(getattr(target, "Placement", None)),
        "Shape": describe_shape(getattr(target, "Shape", None)),
        "ViewObject": {},
    }

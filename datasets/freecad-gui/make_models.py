"""Makes the model that each task starts with. FreeCAD saves what is shown only when it has a window, so:

xvfb-run freecad datasets/freecad-gui/make_models.py
"""

import os
from collections.abc import Callable
from pathlib import Path

import FreeCAD
import Part
import PartDesignGui  # noqa: F401 - without it a Body is saved with no way to show it
import Sketcher
from FreeCAD import Vector


def box(document: FreeCAD.Document, name: str, *sizes: float) -> None:
    made = document.addObject("Part::Box", name)
    made.Length, made.Width, made.Height = sizes


def plate(document: FreeCAD.Document) -> None:
    box(document, "Plate", 160, 100, 5)


def stand(document: FreeCAD.Document) -> None:
    box(document, "Block", 60, 40, 10)
    pin = document.addObject("Part::Cylinder", "Pin")
    pin.Radius, pin.Height, pin.Placement.Base = 6, 30, Vector(90, 0, 0)


def disc(document: FreeCAD.Document) -> None:
    """It starts empty."""


def shelf(document: FreeCAD.Document) -> None:
    sizes = document.addObject("App::VarSet", "Sizes")
    for name, value in {"Depth": 50, "HoleDiameter": 5, "Length": 90, "Thickness": 6}.items():
        sizes.addProperty("App::PropertyLength", name, "Shelf")
        setattr(sizes, name, value)
    body = document.addObject("PartDesign::Body", "Shelf")
    sketch = body.newObject("Sketcher::SketchObject", "Outline")
    corners = [Vector(0, 0), Vector(90, 0), Vector(90, 50), Vector(0, 50)]
    for side in range(4):
        sketch.addGeometry(Part.LineSegment(corners[side], corners[(side + 1) % 4]))
    for side in range(4):
        sketch.addConstraint(Sketcher.Constraint("Coincident", side, 2, (side + 1) % 4, 1))
        sketch.addConstraint(Sketcher.Constraint("Vertical" if side % 2 else "Horizontal", side))
    sketch.addConstraint(Sketcher.Constraint("Coincident", 0, 1, -1, 1))
    hole = sketch.addGeometry(Part.Circle(Vector(45, 25), Vector(0, 0, 1), 2.5))
    for constraint, expression in [
        (Sketcher.Constraint("DistanceX", 0, 2, 90), "Sizes.Length"),
        (Sketcher.Constraint("DistanceY", 1, 2, 50), "Sizes.Depth"),
        (Sketcher.Constraint("DistanceX", hole, 3, 45), "Sizes.Length / 2"),
        (Sketcher.Constraint("DistanceY", hole, 3, 25), "Sizes.Depth / 2"),
        (Sketcher.Constraint("Diameter", hole, 5), "Sizes.HoleDiameter"),
    ]:
        sketch.setExpression(f"Constraints[{sketch.addConstraint(constraint)}]", expression)
    pad = body.newObject("PartDesign::Pad", "Board")
    pad.Profile = sketch
    pad.setExpression("Length", "Sizes.Thickness")
    sketch.Visibility = False


MODELS: dict[str, Callable[[FreeCAD.Document], None]] = {
    "train/plate-hole": plate,
    "train/shelf-sizes": shelf,
    "validation/disc-sketch": disc,
    "validation/pin-union": stand,
}

FreeCAD.ParamGet("User parameter:BaseApp/Preferences/Document").SetBool("SaveThumbnail", False)
for task, make in MODELS.items():
    file = Path(__file__).resolve().parent / task / "environment" / f"{make.__name__}.FCStd"
    file.unlink(missing_ok=True)
    model = FreeCAD.newDocument(make.__name__)
    make(model)
    model.recompute()
    model.saveAs(str(file))
os._exit(0)

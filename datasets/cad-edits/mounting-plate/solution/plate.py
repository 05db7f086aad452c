"""The Before model and the reference edit. Each example calls `edit` with one thing changed."""

import Part
from FreeCAD import Vector
from modelling import (
    add_circle,
    add_feature,
    add_rectangle,
    add_size,
    cut_through,
    new_document,
    new_sketch,
    open_before,
    save,
)


def make_before() -> None:
    document = new_document(Length=80, Width=50, Thickness=6, HoleDiameter=5.5, Inset=8)
    plate = document.addObject("PartDesign::Body", "Plate")
    outline = new_sketch(plate, "Outline", "XY")
    add_rectangle(outline, 0, 0, "Sizes.Length", "Sizes.Width")
    add_feature(plate, "Pad", "Slab", outline, "Sizes.Thickness")
    corners = new_sketch(plate, "Corners", "XY")
    for x in ("Sizes.Inset", "Sizes.Length - Sizes.Inset"):
        for y in ("Sizes.Inset", "Sizes.Width - Sizes.Inset"):
            add_circle(corners, x, y, "Sizes.HoleDiameter")
    cut_through(plate, "CornerHoles", corners)
    save(document, "before.FCStd")


def edit(holes: float = 6.6, bore: float = 20, variant: str = "") -> None:
    document = open_before()
    plate = document.Plate
    document.Sizes.HoleDiameter = holes
    add_size(document, "BoreDiameter", bore)
    sketch = new_sketch(plate, "BoreOutline", "XY")
    x, y = (40, 25) if variant == "fixed_centre" else ("Sizes.Length / 2", "Sizes.Width / 2")
    diameter = "20 mm + 0 * Sizes.BoreDiameter" if variant == "decoy_dimension" else "Sizes.BoreDiameter"
    add_circle(sketch, x, y, diameter)
    if variant == "blind_bore":
        add_feature(plate, "Pocket", "Bore", sketch, "Sizes.Thickness - 0.2 mm", Reversed=True)
    elif variant == "hole_feature":
        hole = add_feature(plate, "Hole", "Bore", sketch, DepthType="ThroughAll", Reversed=True)
        hole.setExpression("Diameter", diameter)
    else:
        cut_through(plate, "Bore", sketch)

    if variant == "loose_sketch":
        sketch.addGeometry(Part.LineSegment(Vector(1, 1), Vector(9, 4)), True)
    if variant == "stray_notch":
        notch = new_sketch(plate, "NotchOutline", "XY")
        add_rectangle(notch, 30, -1, 36, 2)
        cut_through(plate, "Notch", notch)
    if variant == "severed_thickness":
        document.Slab.setExpression("Length", None)
    save(document)

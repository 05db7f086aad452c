"""The Before model and the reference edit. Each example calls `edit` with one thing changed."""

import Part
from FreeCAD import Vector
from modelling import add_circle, add_feature, add_rectangle, cut_through, new_document, new_sketch, open_before, save


def tube(outside: float, inside: float, bottom: float, length: float) -> Part.Shape:
    base = Vector(0, 0, bottom)
    return Part.makeCylinder(outside / 2, length, base).cut(Part.makeCylinder(inside / 2, length, base))


def make_before() -> None:
    document = new_document(Width=40, Height=32, Depth=16, Seat=16, Journal=9.94, JournalLength=30, Collar=24)
    housing = document.addObject("PartDesign::Body", "Housing")
    block = new_sketch(housing, "BlockOutline", "XY")
    add_rectangle(block, "-Sizes.Width / 2", -16, "Sizes.Width / 2", "Sizes.Height - 16 mm")
    add_feature(housing, "Pad", "Block", block, "Sizes.Depth")
    seat = new_sketch(housing, "SeatOutline", "XY")
    add_circle(seat, 0, 0, "Sizes.Seat")
    cut_through(housing, "SeatBore", seat)

    shaft = document.addObject("PartDesign::Body", "Shaft")
    journal = new_sketch(shaft, "JournalOutline", "XY")
    add_circle(journal, 0, 0, "Sizes.Journal")
    add_feature(shaft, "Pad", "JournalPad", journal, "Sizes.JournalLength")
    collar = new_sketch(shaft, "CollarOutline", "XY")
    add_circle(collar, 0, 0, "Sizes.Collar")
    add_feature(shaft, "Pad", "CollarPad", collar, 4, Reversed=True)
    shaft.Placement.Base = Vector(0, 0, -0.1)

    document.addObject("Part::Feature", "Bushing").Shape = tube(20, 12, 0, 16)
    save(document, "before.FCStd")


def edit(seat: float = 20, journal: float = 11.94, gap: float = 0.5, groove: bool = False, **sizes: float) -> None:
    document = open_before()
    for name, value in {"Seat": seat, "Journal": journal, **sizes}.items():
        setattr(document.Sizes, name, value)
    document.Shaft.Placement.Base = Vector(0, 0, -gap)
    if groove:
        document.Bushing.Shape = document.Bushing.Shape.cut(tube(13, 11, 7, 2))
    save(document)

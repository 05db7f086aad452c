"""The Before model and the reference edit. Each example calls `edit` with one thing changed."""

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
    document = new_document(Length=120, Height=20, Width=12)
    arm = document.addObject("PartDesign::Body", "Arm")
    side = new_sketch(arm, "Side", "XZ")
    add_rectangle(side, 0, 0, "Sizes.Length", "Sizes.Height")
    add_feature(arm, "Pad", "Bar", side, "Sizes.Width", Reversed=True)
    save(document, "before.FCStd")


def edit(depth: float = 4, flange: float = 4, start: float = 10, variant: str = "") -> None:
    """A pocket in each side makes an I-beam: the web carries little of the bending."""
    document = open_before()
    arm = document.Arm
    add_size(document, "PocketDepth", depth)
    add_size(document, "Flange", flange)
    for name, far_side in (("Front", False), ("Back", True)):
        outline = new_sketch(arm, f"{name}Outline", "XZ")
        add_rectangle(outline, start, "Sizes.Flange", "Sizes.Length - 15 mm", "Sizes.Height - Sizes.Flange")
        if far_side:
            outline.setExpression("AttachmentOffset.Base.z", "-Sizes.Width")
        add_feature(arm, "Pocket", f"{name}Pocket", outline, "Sizes.PocketDepth", Reversed=far_side)
    if variant != "no_cable_hole":
        hole = new_sketch(arm, "CableOutline", "XZ")
        add_circle(hole, "Sizes.Length - 8 mm", "Sizes.Height / 2", 4)
        cut_through(arm, "CableHole", hole)

    if variant == "added_rib":
        rib = new_sketch(arm, "RibOutline", "XZ")
        add_rectangle(rib, 12, "Sizes.Height", 60, "Sizes.Height + 2 mm")
        add_feature(arm, "Pad", "Rib", rib, 3, Reversed=True)
    save(document)

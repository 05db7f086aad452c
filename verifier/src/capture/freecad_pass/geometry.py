"""Measures of one shape."""

import re
from typing import Any

import FreeCAD
import Part

from .errors import Unmeasurable

# The self-intersection test takes minutes on a converted mesh.
MOST_FACES_CHECKED = 1500
# The mesh lies within this share of the mean wall thickness (2V/A) of the true surface.
DEFLECTION = 1 / 150
ANGULAR_DEFLECTION = 0.5
LONG_NUMBER = re.compile(r"-?[\d.]+e-\d+|-?\d+\.\d{10,}")
ON_SURFACE = 1e-5


def solids_of(shapes: list[Any]) -> Any:
    return Part.Compound([solid for shape in shapes for solid in shape.Solids])


def bulk(shape: Any) -> dict[str, Any]:
    if not shape.Solids:
        return {"volume": 0.0, "min": [0.0] * 3, "max": [0.0] * 3}
    box = shape.optimalBoundingBox(False, False)
    return {"volume": shape.Volume, "min": [box.XMin, box.YMin, box.ZMin], "max": [box.XMax, box.YMax, box.ZMax]}


def flaw(shape: Any) -> str | None:
    """Why the shape is not made of clean solids, if it is not."""
    if not shape.Solids:
        return "it is empty"
    if len(shape.Faces) > MOST_FACES_CHECKED:
        return f"it has over {MOST_FACES_CHECKED} faces, too many to test for self-intersection"
    if len(shape.Faces) != sum(len(solid.Faces) for solid in shape.Solids):
        return "it has loose faces beside its solid"
    if any(solid.Volume <= 0 for solid in shape.Solids):
        return "it is inside out"
    try:
        shape.check(True)
    except (ValueError, Part.OCCError) as error:
        findings = {line.split(":")[-1].strip() for line in str(error).splitlines()[1:] if line.strip()}
        return f"it fails the geometry check ({', '.join(sorted(findings)) or str(error).strip()})"
    return None


def settled(shape: Any) -> Any:
    """The last bits of a sketch's corners differ between rebuilds, and they would change the mesh and so the IoU."""
    text = LONG_NUMBER.sub(lambda number: repr(round(float(number[0]), 10) + 0.0), shape.exportBrepToString())
    rounded = Part.Shape()
    rounded.importBrepFromString(text)
    return rounded


def write_mesh(shape: Any, path: str, fineness: float) -> dict[str, Any]:
    import MeshPart

    if not shape.Solids or shape.Volume == 0:
        raise Unmeasurable("the model holds no solid")
    area = shape.Area
    deflection = max(2 * abs(shape.Volume) / area * DEFLECTION / fineness, area**0.5 / 50_000)
    # FreeCAD's meshes are single precision, so a distant shape is meshed near the origin.
    offset = shape.BoundBox.Center
    near = shape.copy()
    near.translate(-offset)
    mesh = MeshPart.meshFromShape(
        Shape=settled(near), LinearDeflection=deflection, AngularDeflection=ANGULAR_DEFLECTION, Relative=False
    )
    mesh.write(path)
    return {"offset": list(offset), "deflection": deflection, "angular_deflection": ANGULAR_DEFLECTION}


class Patch:
    """A face, with what it takes to recognise its surface in another shape."""

    def __init__(self, face: Any) -> None:
        self.face = face
        self.surface = face.Surface
        self.area = float(face.Area)
        u0, u1, v0, v1 = face.ParameterRange
        spots = ((0.5, 0.5), (0.31, 0.67), (0.73, 0.29))
        self.points = [face.valueAt(u0 + u * (u1 - u0), v0 + v * (v1 - v0)) for u, v in spots]
        self.key = tuple(round(x, 6) for x in (self.area, *self.points[1]))

    def lies_on(self, other: "Patch") -> bool:
        return self.surface.TypeId == other.surface.TypeId and all(other.touches(p) for p in self.points)

    def touches(self, point: FreeCAD.Vector) -> bool:
        try:
            return bool(self.surface.value(*self.surface.parameter(point)).distanceToPoint(point) < ON_SURFACE)
        except Part.OCCError:
            return False


def patches(shape: Any) -> list[Patch]:
    return [Patch(face) for face in shape.Faces]


class Baseline:
    """The shape before any probe."""

    def __init__(self, shape: Any) -> None:
        self.bulk = bulk(shape)
        self.patches = patches(shape) if len(shape.Faces) <= MOST_FACES_CHECKED else []
        self.areas = [patch.area for patch in self.patches]

    def areas_in(self, shape: Any) -> list[float | None]:
        """For each face, the area of what is left of it in `shape`; None where its surface has moved."""
        after = patches(shape)
        old_keys, new_keys = {p.key for p in self.patches}, {p.key for p in after}
        altered = [p for p in after if p.key not in old_keys]

        def area(patch: Patch) -> float | None:
            if patch.key in new_keys:
                return patch.area
            kept = [other.area for other in altered if patch.lies_on(other)]
            return min(kept, key=lambda a: abs(a - patch.area), default=None)

        return [area(patch) for patch in self.patches]

"""The trimesh + manifold3d side of iou.py: makes the meshes, and measures them exactly. Prints one JSON value."""

import json
import math
import random
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from manifold3d import CrossSection, Manifold, Mesh

Solids = tuple[Manifold, Manifold]


def exact_iou(reference: Manifold, candidate: Manifold) -> float:
    shared = (reference ^ candidate).volume()
    return float(shared / (reference.volume() + candidate.volume() - shared))


def load(path: str) -> Manifold:
    # Only STL needs its vertices merged. Sparing the others that step makes the peer faster.
    mesh = trimesh.load_mesh(path, process=path.endswith(".stl"))
    return Manifold(Mesh(np.asarray(mesh.vertices, np.float32), np.asarray(mesh.faces, np.uint32)))


def timed(reference: str, candidate: str, repeats: str) -> dict[str, float]:
    """From the files to the IoU, without the interpreter's start or its imports."""
    cpu = wall = math.inf
    for _ in range(int(repeats)):
        started = time.process_time(), time.perf_counter()
        iou = exact_iou(load(reference), load(candidate))
        cpu, wall = min(cpu, time.process_time() - started[0]), min(wall, time.perf_counter() - started[1])
    return {"iou": iou, "cpu": cpu, "wall": wall}


def to_trimesh(solid: Manifold) -> trimesh.Trimesh:
    mesh = solid.to_mesh64()
    return trimesh.Trimesh(mesh.vert_properties[:, :3], mesh.tri_verts, process=False)


def mug(radius: float, wall: float, sides: int, rings: int) -> Manifold:
    """A bellied cup, 12 high, with a ring for a handle."""
    heights = np.linspace(0, 1, rings + 1)
    outside = [(radius + 0.5 * math.sin(math.pi * t), 12 * t) for t in heights]
    inside = [(radius - wall + 0.5 * math.sin(math.pi * t), wall + (12 - wall) * t) for t in heights[::-1]]
    cup = CrossSection([[(0, 0), *outside, *inside, (0, wall)]]).revolve(sides)
    ring = CrossSection.circle(0.6, max(sides // 6, 6)).translate((2.5, 0)).revolve(sides // 2)
    return cup + ring.rotate((90, 0, 0)).translate((radius + 2.9, 0, 6))


def mugs(folder: str, triangles: str, *suffixes: str) -> int:
    """Two mugs with 0.8 walls that differ slightly, in shape and in how they are meshed."""
    sides = round(math.sqrt(int(triangles) / 0.83))
    rings = round(int(triangles) / (4 * sides) - sides / 24 - 1.5)
    pair = {"reference": mug(6, 0.8, sides, rings), "candidate": mug(6.06, 0.8, sides + 1, rings).rotate((0, 0, 1))}
    for name, solid in pair.items():
        for suffix in suffixes:
            to_trimesh(solid).export(Path(folder, f"{name}.{suffix}"))
    return int(pair["reference"].num_tri())


def thin_mugs(rng: random.Random) -> Solids:
    wall = 10 ** rng.uniform(-1.3, 0)
    radius = 6 + wall * rng.uniform(-0.4, 0.4)
    return mug(6, wall, rng.randint(30, 90), 8), mug(radius, wall * rng.uniform(0.8, 1.2), rng.randint(30, 90), 6)


def finned_plates(rng: random.Random) -> Solids:
    count, fin = rng.randint(2, 15), 10 ** rng.uniform(-1.4, 0)

    def plate(fins: int, shift: float) -> Manifold:
        blades = (Manifold.cube((fin, 30, 15)).translate((2 * index + shift, 0, 0)) for index in range(fins))
        return sum(blades, Manifold.cube((32, 30, 2 * fin)))

    return plate(count, 0.5), plate(count - rng.randint(0, 1), 0.5 + fin * rng.random())


def drilled_blocks(rng: random.Random) -> Solids:
    holes = [(rng.uniform(1, 4), rng.uniform(0, 40), rng.uniform(0, 25)) for _ in range(8)]

    def block(slip: float) -> Manifold:
        solid = Manifold.cube((40, 25, 8 + slip)) - Manifold.sphere(3, 24).translate((20, 12, 4 + slip))
        for radius, x, y in holes:
            solid -= Manifold.cylinder(20, radius, quality=32).translate((x + slip, y, -5))
        return solid

    return block(0), block(rng.uniform(0, 0.9)).rotate((0, 0, rng.uniform(0, 5)))


def wire_frames(rng: random.Random) -> Solids:
    radius = 10 ** rng.uniform(-1, 0)
    poses = [([rng.uniform(0, 360) for _ in "xyz"], [rng.uniform(-8, 8) for _ in "xyz"]) for _ in range(10)]

    def frame(thickness: float, shift: float) -> Manifold:
        rod = Manifold.cylinder(40, thickness, quality=12, center=True).translate((shift, 0, 0))
        return sum((rod.rotate(turn).translate(move) for turn, move in poses), Manifold())

    return frame(radius, 0), frame(radius * rng.uniform(0.9, 1.1), radius * rng.random())


FAMILIES: dict[str, Callable[[random.Random], Solids]] = {
    "Mugs, walls 0.05 to 1 in 12": thin_mugs,
    "Plates with fins 0.04 to 1 in 30": finned_plates,
    "Drilled blocks with a cavity": drilled_blocks,
    "Wire frames, rods 0.2 to 2 in 40": wire_frames,
}


def cases(folder: str, count: str) -> list[dict[str, object]]:
    """Seeded pairs, at scales from 0.001 to 1000 and far from the origin. Half are turned at random."""
    made = []
    for seed in range(int(count)):
        rng = random.Random(seed)
        family = list(FAMILIES)[seed % len(FAMILIES)]
        solids = FAMILIES[family](rng)
        turn = [rng.uniform(0, 360) for _ in "xyz"] if rng.random() < 0.5 else [0, 0, 0]
        move, scale = [rng.uniform(-1e4, 1e4) for _ in "xyz"], 10 ** rng.uniform(-3, 3)
        case: dict[str, object] = {"family": family, "iou": exact_iou(*solids)}
        for name, solid in zip(["reference", "candidate"], solids, strict=True):
            path = Path(folder, f"{seed}-{name}.obj")
            to_trimesh(solid.rotate(turn).translate(move).scale([scale] * 3)).export(path, digits=14)
            case[name] = str(path)
        made.append(case)
    return made


def versions() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ["trimesh", "manifold3d"])


if __name__ == "__main__":
    jobs: dict[str, Callable[..., Any]] = {"time": timed, "mugs": mugs, "cases": cases, "versions": versions}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))

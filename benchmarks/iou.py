"""Prints the tables of docs/iou.md: `trueup verify iou` beside trimesh + manifold3d, for speed and for accuracy.

pip install numpy trimesh manifold3d
python benchmarks/iou.py target/release/trueup
"""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from measure import Run, measure

# Triangles a side, and how many runs each side gets. The quickest run counts.
SIZES = {4_000: 15, 100_000: 3, 1_000_000: 1}
FORMATS = {"stl": "binary STL", "ply": "binary PLY", "obj": "OBJ"}
ACCURACY_CASES = 200


def peer(*arguments: object) -> Run:
    return measure(sys.executable, Path(__file__).with_name("iou_peer.py"), *arguments)


def speed(trueup: Path, folder: Path) -> None:
    print(
        "| Triangles a side | Format | trueup CPU | Peer CPU | Ratio | Wall ratio | trueup MB | Peer MB | IoU off by |"
    )
    print("|--:|---|--:|--:|--:|--:|--:|--:|--:|")
    for size, repeats in SIZES.items():
        triangles = peer("mugs", folder, size, *FORMATS).output
        for suffix, name in FORMATS.items():
            files = [folder / f"reference.{suffix}", folder / f"candidate.{suffix}"]
            theirs = peer("time", *files, repeats)
            runs = [measure(trueup, "verify", "iou", *files, "--json") for _ in range(max(repeats, 3))]
            cpu, wall = min(one.cpu for one in runs), min(one.wall for one in runs)
            cells = [
                f"{triangles:,}",
                name,
                f"{cpu * 1000:.0f} ms",
                f"{theirs.output['cpu'] * 1000:.0f} ms",
                f"{theirs.output['cpu'] / cpu:.1f}",
                f"{theirs.output['wall'] / wall:.1f}",
                f"{max(one.megabytes for one in runs):.0f}",
                f"{theirs.megabytes:.0f}",
                f"{abs(runs[0].output['iou'] - theirs.output['iou']):.5f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


def accuracy(trueup: Path, folder: Path, count: int) -> None:
    families: dict[str, list[tuple[float, float]]] = {}
    for case in peer("cases", folder, count).output:
        ours = measure(trueup, "verify", "iou", case["reference"], case["candidate"], "--json").output
        families.setdefault(case["family"], []).append((abs(ours["iou"] - case["iou"]), ours["error"]))
    print("| Solids | Pairs | Mean deviation | Worst deviation | Largest stated error | Beyond the stated error |")
    print("|---|--:|--:|--:|--:|--:|")
    for family, results in families.items():
        deviations, errors = zip(*results, strict=True)
        beyond = sum(deviation > error for deviation, error in results)
        figures = f"{sum(deviations) / len(results):.5f} | {max(deviations):.5f} | {max(errors):.5f}"
        print(f"| {family} | {len(results)} | {figures} | {beyond} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trueup", type=Path, help="a release build")
    parser.add_argument("--only", choices=["speed", "accuracy"])
    parser.add_argument("--cases", type=int, default=ACCURACY_CASES, help="pairs for the accuracy table")
    arguments = parser.parse_args()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores; {peer('versions').output}.\n")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "accuracy":
            speed(arguments.trueup.resolve(), Path(folder))
            print()
        if arguments.only != "speed":
            accuracy(arguments.trueup.resolve(), Path(folder), arguments.cases)


if __name__ == "__main__":
    main()

"""Prints the table of docs/desktop.md: how long a screenshot, an action and a reset take.

python benchmarks/desktop.py target/release/trueup [SCREENSHOTS [RESETS]]

It needs ImageMagick's `import` under /usr, where the toolbox sees it. The same file times that program, from FreeCAD's
Python console, so that it captures the very same display.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TASK = "datasets/freecad-gui/train/plate-hole"


def time_import(count: int) -> None:
    times = []
    for _ in range(count):
        started = time.perf_counter()
        subprocess.run(["/usr/bin/import", "-window", "root", "/tmp/root.png"], env={"DISPLAY": ":0"}, check=True)
        times.append((time.perf_counter() - started) * 1000)
    Path("import.json").write_text(json.dumps(times))


def drive(trueup: str, task: Path, output: Path, steps: list[str]) -> list[float]:
    """Each step's milliseconds."""
    command = [trueup, "task", "drive", str(task), "-o", str(output), "--sandbox", "local"]
    printed = subprocess.run(command, input="\n".join(steps), stdout=subprocess.PIPE, text=True, check=True).stdout
    return [float(line.split()[0]) for line in printed.splitlines()]


def main(trueup: str, screenshots: int = 100, resets: int = 5) -> None:
    if not Path("/usr/bin/import").exists():
        sys.exit("ImageMagick's /usr/bin/import is missing")
    with tempfile.TemporaryDirectory() as name:
        lab = Path(name)
        task = Path(shutil.copytree(Path(__file__).parent.parent / TASK, lab / "tasks/plate"))
        turns = [f"key: {view % 3}" for view in range(1, 10)]
        times = drive(trueup, task, lab / "own", ["screenshot"] * screenshots + turns + ["reset"] * resets)

        settings = task / "task.toml"
        settings.write_text(settings.read_text().replace("python = false", "python = true"))
        shutil.copy(__file__, task / "environment/timer.py")
        run = f"import runpy; runpy.run_path('timer.py')['time_import']({screenshots})"
        console = [
            "click: [104, 180]",
            "key: ctrl+shift+p",
            f'type: "{run}\\n"',
        ]
        drive(trueup, task, lab / "peer", console + ["wait: 0"] * (1 + screenshots // 10))
        rows = {
            "A screenshot": times[:screenshots],
            "`import -window root`": json.loads((lab / "peer/workdir/import.json").read_text()),
            "A key that turns the view, until the app rests": times[screenshots:-resets],
            "A reset": times[-resets:],
        }
    print("| | Median | Slowest | Runs |\n|---|---|---|---|")
    for what, values in rows.items():
        print(f"| {what} | {statistics.median(values):,.0f} ms | {max(values):,.0f} ms | {len(values)} |")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))

"""Prints the table of docs/reports.md: how long the page takes to open, in Chromium, as an experiment grows.

pip install playwright; python benchmarks/view.py target/release/trueup [SHRINK]

SHRINK divides every size, for a quick try.
"""

import copy
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from lab import run, write_journal, write_profile
from measure import measure
from playwright.sync_api import sync_playwright

# Trials, candidates, tasks, and megabytes of one trace.
SIZES = [(10_000, 50, 100, 20), (100_000, 500, 1000, 200)]
FOLDERS = 1000
REPEATS = 3


def enlarge(out: Path, trials: int, candidates: int, tasks: int) -> str:
    """Makes up a finished run of that size from a small real one, and gives its last trial's folder."""
    records = [json.loads(line) for line in (out / "journal.jsonl").read_text().splitlines()]
    latest = {kind: record for record in records for kind in record["event"]}
    start, proposal, trial, stop = (latest[kind] for kind in ("started", "proposed", "trial_ended", "stopped"))
    start["event"]["started"]["tasks"]["validation"] = [f"task-{number}" for number in range(tasks)]
    standings, noise = stop["event"]["stopped"]["standings"], random.Random(0)
    model = next(standing for standing in standings["candidates"] if standing["parent"])
    ended = trial["event"]["trial_ended"]
    real = out / ended["dir"]

    def made_up() -> Iterator[dict[str, Any]]:
        yield from (start, proposal)
        for number in range(2, candidates):
            place = {"candidate": f"agent-{number}", "parent": f"agent-{number // 3}", "round": 1 + number // 3}
            proposal["event"]["proposed"]["proposal"].update(place)
            standing = copy.deepcopy(model) | place
            standing["validation"]["reward"]["mean"] = noise.random()
            standings["candidates"].append(standing)
            yield proposal
        for number in range(trials):
            name = f"agent-{number % candidates}"
            ended["key"].update(candidate=name, split="validation", task=(number + number // candidates) % tasks)
            ended["result"]["rewards"]["reward"] = noise.random()
            ended["dir"] = f"results/{name}-validation/trial-{number}"
            if number >= trials - FOLDERS:
                shutil.copytree(real, out / ended["dir"])
            yield trial
        yield stop

    write_journal(out / "journal.jsonl", made_up())
    return str(ended["dir"])


def write_trace(path: Path, megabytes: int) -> int:
    steps = megabytes * 500
    with path.open("w") as file:
        file.write('{"agent": {"name": "a"}, "steps": [')
        for number in range(1, steps + 1):
            step = {"step_id": number, "source": "agent", "message": os.urandom(975).hex()}
            file.write(json.dumps(step) + ("," if number < steps else "]}"))
    return steps


def opening(browser: Any, address: str, shown: str) -> str:
    """From asking for the address to the first frame that has its content; the median."""
    times = []
    for _ in range(REPEATS):
        page = browser.new_page()
        began = time.perf_counter()
        page.goto(address)
        page.evaluate(
            """(shown) => new Promise((done) => {
                const look = () => requestAnimationFrame(document.querySelector(shown) ? done : look);
                look();
            })""",
            shown,
        )
        times.append(time.perf_counter() - began)
        page.close()
    return f"{statistics.median(times):.2f} s"


def column(trueup: str, browser: Any, lab: Path, size: list[int]) -> dict[str, str]:
    write_profile(lab, "", "", 8, sandbox="local")
    run(trueup, lab)
    out = lab / "out"
    trial = enlarge(out, *size[:3])
    steps = write_trace(out / trial / "agent/trajectory.json", size[3])
    began = time.perf_counter()
    with subprocess.Popen([trueup, "view", out], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        assert server.stdout
        url = server.stdout.readline().decode().strip()
        cells = {"`view` prints its address": f"{time.perf_counter() - began:.2f} s"}
        try:
            for name, place, shown in [
                ("The overview opens", "", ".verdict"),
                ("The list of trials", "trials", "tbody tr"),
                ("The table of tasks", "tasks", ".heat"),
                ("The first steps of the long trace", "trial?" + urlencode({"dir": trial}), ".step"),
                ("Its last step", "trial?" + urlencode({"dir": trial, "step": steps}), ".cited"),
            ]:
                cells[name] = opening(browser, f"{url}#/{place}", shown)
            peak = Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            cells["The server's peak memory"] = f"{int(peak) * 1024 / 1e6:.0f} MB"
        finally:
            server.terminate()
    for flag in ([], ["--csv"], ["--html"]):
        cells[f"`{' '.join(['report', *flag])}`"] = f"{measure(trueup, 'report', out, *flag).wall:.2f} s"
    cells["report.html opens"] = opening(browser, (out / "report.html").as_uri(), ".verdict")
    for name in ("report.html", "OPTIMIZATION.md"):
        cells[f"Size of {name}"] = f"{(out / name).stat().st_size / 1e6:.2f} MB"
    return cells


def main(trueup: str, shrink: int) -> None:
    sizes = [[max(2, part // shrink) for part in size] for size in SIZES]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        columns = [column(trueup, browser, Path(scratch, str(size[0])), size) for size in sizes]
    headers = ["{:,} trials, {} candidates, {:,} tasks, a {} MB trace".format(*size) for size in sizes]
    print(f"| | {' | '.join(headers)} |\n|---|--:|--:|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(cells[name] for cells in columns)} |")


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)

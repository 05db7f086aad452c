"""Prints the copying table of docs/speed.md: making a candidate of a large agent, beside cp and sha256sum.

python benchmarks/copying.py target/release/trueup
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import fill_agent, run, write_profile
from measure import measure

FILES = 10_000
REPEATS = 5
PEER = 'cp -r "$0" "$1" && find "$1" -type f -exec sha256sum {} + > /dev/null'


def ours(trueup: str, lab: Path) -> float:
    """The journal times each candidate: its copy, its change, its audit, its diff, and the flush to the disk."""
    run(trueup, lab)
    events = [json.loads(line)["event"] for line in (lab / "out/journal.jsonl").read_text().splitlines()]
    return float(statistics.median(event["proposed"]["seconds"] for event in events if "proposed" in event))


def peer(lab: Path, script: str) -> float:
    times = []
    for number in range(REPEATS):
        subprocess.run(["sync"], check=True)
        times.append(measure("sh", "-c", script, lab / "agent", lab / f"copy-{len(script)}-{number}").wall)
    return statistics.median(times)


def main(trueup: str) -> None:
    print("| 10,000 files of | trueup | `cp -r`, `sha256sum` | Ratio | With `sync`, as trueup has | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for mean_bytes in (2_000, 20_000):
        lab = Path(tempfile.mkdtemp())
        tune = {"tune": {"prompt#N": {"min": 1, "max": 1000}}}
        write_profile(lab, "", "", 60, candidates=REPEATS, sandbox="local", proposer=tune)
        (lab / "agent/prompt").write_text("N=1\n")
        fill_agent(lab / "agent", FILES, mean_bytes)
        plain, flushed, own = peer(lab, PEER), peer(lab, f"{PEER} && sync"), ours(trueup, lab)
        times = [f"{own:.2f} s", f"{plain:.2f} s", f"{plain / own:.1f}", f"{flushed:.2f} s", f"{flushed / own:.1f}"]
        print(f"| {mean_bytes // 1000} kB on average | {' | '.join(times)} |", flush=True)
        shutil.rmtree(lab)


if __name__ == "__main__":
    main(sys.argv[1])

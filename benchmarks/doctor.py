"""Prints the table of docs/doctor.md: the time and memory of `trueup doctor`, beside NeMo's if that is given.

python benchmarks/doctor.py target/release/trueup [--nemo PATH/TO/nemo]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import Run, measure

LARGE_TASKS = 1000
# NeMo refuses the keys that only trueup has, so it gets the same tasks in a profile of its own.
NEMO_PROFILE = """\
agent: mesh-to-cad
agent_source: ./agent
task_template: ./datasets/mesh-to-cad/train/{task}
datasets: {{train: ./datasets/mesh-to-cad/train, validation: ./datasets/mesh-to-cad/validation}}
"""


def row(name: str, runs: list[Run], peer: float | None) -> float:
    seconds = statistics.median(run.wall for run in runs)
    ratio = f"{peer / seconds:.0f}" if peer else ""
    print(f"| {name} | {seconds:.3f} | {max(run.megabytes for run in runs):.0f} | {ratio} |")
    return seconds


def read_afresh(program: Path) -> None:
    """The kernel maps a file that was just written in larger pieces, and all of them would count as memory."""
    with program.open("rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("trueup", type=Path)
    parser.add_argument("--nemo", type=Path, help="the `nemo` program of `pip install 'nemo-platform[all]==0.6.0'`")
    arguments = parser.parse_args()
    read_afresh(arguments.trueup)
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch, "profile")
        subprocess.run([arguments.trueup, "init", profile], check=True, stdout=subprocess.DEVNULL)
        train = profile / "datasets/mesh-to-cad/train"
        tasks = sorted(train.iterdir())
        print("| Command | Seconds | MB | Times faster than NeMo |\n|---|--:|--:|--:|")
        peer = None
        if arguments.nemo:
            (profile / "nemo.yaml").write_text(NEMO_PROFILE.format(task=tasks[0].name))
            command = [arguments.nemo, "agents", "experimentalist", "doctor", "--profile", profile / "nemo.yaml"]
            # Otherwise it reports its use, and spends seconds asking the network for a price list.
            os.environ.update(NEMO_TELEMETRY_ENABLED="false", LITELLM_LOCAL_MODEL_COST_MAP="True")
            # It exits 1 with no platform to talk to, after doing all of its checks.
            peer = row("NeMo's `doctor`", [measure(*command, statuses=(0, 1)) for _ in range(5)], None)

        def doctor(*flags: str) -> list[Run]:
            return [measure(arguments.trueup, "doctor", "--profile", profile, *flags) for _ in range(15)]

        row("`doctor --static`", doctor("--static"), peer)
        row("`doctor`, Docker", doctor(), peer)
        with (profile / "optimizer.yaml").open("a") as settings:
            settings.write("\nsandbox: local\n")
        row("`doctor`, local", doctor(), peer)
        for number in range(LARGE_TASKS - len(tasks)):
            shutil.copytree(tasks[number % len(tasks)], train / f"copy-{number}")
        row(f"`doctor`, local, {LARGE_TASKS:,} train tasks", doctor(), None)


if __name__ == "__main__":
    main()

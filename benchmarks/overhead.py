"""Prints the overhead table: trivial trials, one at a time, through Harbor and through trueup.

python benchmarks/overhead.py target/release/trueup --harbor VENV/bin/harbor
python benchmarks/overhead.py target/release/trueup --flat 10000

Harbor 0.25 needs Python 3.12 and `docker compose`. Without --harbor its rows are left out.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from measure import Run, measure

IMAGE = "trueup-benchmark/base"
PROGRAMS = "bash sh cat chmod chown cp find id ls mkdir mv rm sleep tar"
ZERO_GRACE = "services: {main: {stop_grace_period: 0s}}"
TUNED = "Harbor, zero stop grace"
PARTS = 10


def import_image() -> None:
    """From this machine's own programs, so that no registry is needed."""
    programs = [f"/bin/{name}" for name in PROGRAMS.split()]
    libraries = set(re.findall(r"\s(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True)))
    with tempfile.TemporaryDirectory() as root:
        for file in [*programs, *libraries]:
            Path(root + file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root + file)
        for folder in ("app", "etc", "tmp"):
            Path(root, folder).mkdir()
        Path(root, "etc/passwd").write_text("root:x:0:0::/tmp:/bin/bash\n")
        with subprocess.Popen(["tar", "-c", "-C", root, "."], stdout=subprocess.PIPE) as tar:
            subprocess.run(["docker", "import", "-", IMAGE], stdin=tar.stdout, stdout=subprocess.DEVNULL, check=True)


def write_task(task: Path) -> None:
    files = {
        "task.toml": f'[environment]\ndocker_image = "{IMAGE}"\nworkdir = "/app"\n',
        "instruction.md": "Write 1 to answer.txt.\n",
        "solution/solve.sh": "#!/bin/bash\necho 1 > answer.txt\n",
        "tests/test.sh": "#!/bin/bash\ncat answer.txt > /logs/verifier/reward.txt\n",
    }
    for name, text in files.items():
        (task / name).parent.mkdir(parents=True, exist_ok=True)
        (task / name).write_text(text)


def finish_times(job: Path, trials: int) -> list[float]:
    """Fails unless every trial earned its reward."""
    times = []
    for file in job.glob("*/result.json"):
        result = json.loads(file.read_text())
        if (result["verifier_result"] or {}).get("rewards") != {"reward": 1}:
            sys.exit(f"{file.parent.name} was not solved: {result['exception_info']}")
        times.append(datetime.fromisoformat(result["finished_at"]).timestamp())
    if len(times) != trials:
        sys.exit(f"{job.name} has {len(times)} trials, not {trials}")
    return sorted(times)


def through_trueup(trueup: str, sandbox: str) -> Callable[[Path, Path, int], Run]:
    options = ("--agent", "oracle", "--sandbox", sandbox, "-n", 1)
    return lambda task, job, trials: measure(trueup, "eval", task, *options, "-k", trials, "-o", job)


def through_harbor(harbor: str, *more: object) -> Callable[[Path, Path, int], Run]:
    options = ("--agent", "oracle", "--yes", "--quiet", "-n", 1, *more)
    return lambda task, job, trials: measure(
        harbor, "run", "-p", task, *options, "-k", trials, "-o", job.parent, "--job-name", job.name
    )


def compare(lab: Path, trueup: str, harbor: str | None, sizes: list[int]) -> None:
    import_image()
    (lab / "grace.yaml").write_text(ZERO_GRACE)
    tools = {f"trueup, {sandbox}": through_trueup(trueup, sandbox) for sandbox in ("docker", "local")}
    if harbor:
        tuned = through_harbor(harbor, "--extra-docker-compose", lab / "grace.yaml")
        tools = {"Harbor": through_harbor(harbor), TUNED: tuned, **tools}
    # The first start of each fills caches: Python's bytecode, and the files of the program.
    for number, name in enumerate(tools.keys() - {"Harbor"}):
        tools[name](lab / "task", lab / f"warm-{number}", 1)
    print("| Trials | Tool | Time a trial | Speed against the tuned Harbor | Peak memory |\n|---|---|---|---|---|")
    for trials in sizes:
        runs = {}
        for number, (name, tool) in enumerate(tools.items()):
            # Nearly all of its time is one fixed wait, which more trials would only repeat.
            if name != "Harbor" or trials == min(sizes):
                runs[name] = tool(lab / "task", lab / f"job-{trials}-{number}", trials)
                finish_times(lab / f"job-{trials}-{number}", trials)
        for name, run in runs.items():
            ratio = f"{runs[TUNED].wall / run.wall:.1f}x" if harbor else ""
            print(f"| {trials} | {name} | {run.wall / trials * 1000:,.0f} ms | {ratio} | {run.megabytes:.0f} MB |")
    subprocess.run(["docker", "rmi", IMAGE], stdout=subprocess.DEVNULL, check=False)


def flatness(lab: Path, trueup: str, trials: int) -> None:
    sizes = (trials // PARTS, trials)
    # Both run before any result is read, as a child's peak memory starts at this process's.
    runs = [through_trueup(trueup, "local")(lab / "task", lab / f"flat-{size}", size) for size in sizes]
    print(
        "| Local trials | Time a trial | In the first tenth | In the last tenth | Peak memory |\n|---|---|---|---|---|"
    )
    for size, run in zip(sizes, runs, strict=True):
        times, part = finish_times(lab / f"flat-{size}", size), size // PARTS
        first, last = (times[part] - times[0]) / part, (times[-1] - times[-1 - part]) / part
        pace = " | ".join(f"{seconds * 1000:.1f} ms" for seconds in (run.wall / size, first, last))
        print(f"| {size:,} | {pace} | {run.megabytes:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trueup")
    parser.add_argument("--harbor", help="the harbor program")
    parser.add_argument("--trials", type=int, nargs="+", default=[10, 200])
    parser.add_argument("--flat", type=int, metavar="TRIALS", help="only show whether local trials stay flat")
    arguments = parser.parse_args()
    if arguments.flat is not None and arguments.flat < PARTS * PARTS:
        parser.error(f"--flat needs at least {PARTS * PARTS} trials")
    os.environ.update(HARBOR_TELEMETRY="0", LITELLM_LOCAL_MODEL_COST_MAP="True")
    with tempfile.TemporaryDirectory() as scratch:
        write_task(Path(scratch, "task"))
        if arguments.flat:
            flatness(Path(scratch), arguments.trueup, arguments.flat)
        else:
            compare(Path(scratch), arguments.trueup, arguments.harbor, arguments.trials)


if __name__ == "__main__":
    main()

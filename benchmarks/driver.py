"""Prints the last table of docs/method.md: how busy a run keeps its session, and how long a long run takes to resume.

python benchmarks/driver.py target/release/trueup
"""

import sys
import tempfile
from pathlib import Path

from lab import lengthen, run, write_profile

LONG_RUN = 100_000


def busy_share(trueup: str, lab: Path, sandbox: str) -> float:
    """Of the race, from its first agent's start to its last one's end."""
    agent = "echo $EPOCHREALTIME; sleep 2; echo $EPOCHREALTIME"
    write_profile(lab, agent, "sleep 1", 400, session={"app": "freecad"}, sandbox=sandbox)
    (lab / "experiment-config.yaml").write_text("outcome_evaluator_config: {n_attempts: 3}")
    run(trueup, lab)
    logs = lab.glob("out/results/*/*confirm*/agent/output.txt")
    spans = sorted([float(time) for time in log.read_text().split()] for log in logs)
    return sum(end - start for start, end in spans) / (spans[-1][1] - spans[0][0])


def main(trueup: str) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for sandbox in ("local", "docker"):
            rows.append(
                f"| One session is busy, {sandbox} | {busy_share(trueup, Path(scratch, sandbox), sandbox):.1%} |"
            )
        lab = Path(scratch, "long")
        write_profile(lab, "", "", 8, sandbox="local")
        run(trueup, lab)
        trials = lengthen(lab / "out/journal.jsonl", LONG_RUN)
        write_profile(lab, "", "", trials, sandbox="local")
        resumed = run(trueup, lab)
        assert resumed.output["trials"]["total"] == trials
        rows.append(f"| Resuming {trials:,} trials, to the report | {resumed.wall:.2f} s, {resumed.megabytes:.0f} MB |")
    print("| Measure | Result |\n|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])

"""Prints the last table of docs/method.md: how busy a run keeps its session, and how long a long run takes to resume.

python benchmarks/driver.py target/release/trueup
"""

import json
import random
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

from measure import Run, measure

TASKS = 3
LONG_RUN = 100_000
TASK = (
    'artifacts = ["reward.txt"]\n[environment]\nnetwork_mode = "no-network"\n[verifier]\nenvironment_mode = "separate"'
)


def write_profile(lab: Path, agent: str, verifier: str, max_trials: int, **more: Any) -> None:
    files = {"agent/run.sh": f"{agent}\necho 0.$((RANDOM % 5 + 3)) > reward.txt", "agent/prompt": ""}
    for task in ["train/a"] + [f"validation/{number}" for number in range(TASKS)]:
        files[f"{task}/task.toml"], files[f"{task}/instruction.md"] = TASK, task
        files[f"{task}/tests/test.sh"] = f"{verifier}\ncp reward.txt /logs/verifier"
    # So small a gain is never ruled out, and the race goes on until the budget ends.
    config = {"max_rounds": 1, "max_candidates": 1, "selection": {"delta": 0.001}, "budget": {"max_trials": max_trials}}
    profile = {
        "agent_source": "agent",
        "datasets": {"train": "train", "validation": "validation"},
        "runner": {"command": ["bash", "/agent/run.sh"]},
        "proposer": {"command": ["bash", "-c", "echo changed > prompt"]},
        "editable": ["prompt"],
        "experiment_config": config,
    }
    for name, text in {**files, "optimizer.yaml": json.dumps(profile | more)}.items():
        (lab / name).parent.mkdir(parents=True, exist_ok=True)
        (lab / name).write_text(text)


def run(trueup: str, lab: Path) -> Run:
    return measure(trueup, "run", "--profile", lab, "-o", lab / "out", "--yes", "--json")


def busy_share(trueup: str, lab: Path, sandbox: str) -> float:
    """Of the race, from its first agent's start to its last one's end."""
    agent = "echo $EPOCHREALTIME; sleep 2; echo $EPOCHREALTIME"
    write_profile(lab, agent, "sleep 1", 400, session={"app": "freecad"}, sandbox=sandbox)
    (lab / "experiment-config.yaml").write_text("outcome_evaluator_config: {n_attempts: 3}")
    run(trueup, lab)
    logs = lab.glob("out/results/*/*confirm*/agent/output.txt")
    spans = sorted([float(time) for time in log.read_text().split()] for log in logs)
    return sum(end - start for start, end in spans) / (spans[-1][1] - spans[0][0])


def lengthen(journal: Path) -> int:
    """Carries the race on with made-up trials, and says how many trials the journal then holds."""
    records = [json.loads(line) for line in journal.read_text().splitlines()[:-1]]
    trials = [record for record in records if "trial_ended" in record["event"]]
    last = trials[-1]
    raced = [trial for trial in trials if trial["event"]["trial_ended"]["key"]["purpose"] == "confirm"]
    kept, checksum, noise = [record for record in records if record not in raced], 0, random.Random(0)
    with journal.open("w") as file:

        def append(record: dict[str, Any]) -> None:
            nonlocal checksum
            body = json.dumps({key: value for key, value in record.items() if key != "sum"})[:-1]
            checksum = zlib.crc32(body.encode(), checksum)
            file.write(f'{body},"sum":"{checksum:08x}"}}\n')

        for record in kept:
            append(record)
        trial = last["event"]["trial_ended"]
        for number in range(LONG_RUN):
            trial["key"].update(candidate=f"agent-{number % 2}", index=number // 2, task=number // 2 % TASKS)
            trial["result"]["rewards"]["reward"] = noise.randint(3, 7) / 10
            append(last)
    return len(trials) - len(raced) + LONG_RUN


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
        trials = lengthen(lab / "out/journal.jsonl")
        write_profile(lab, "", "", trials, sandbox="local")
        resumed = run(trueup, lab)
        assert resumed.output["trials"]["total"] == trials
        rows.append(f"| Resuming {trials:,} trials, to the report | {resumed.wall:.2f} s, {resumed.megabytes:.0f} MB |")
    print("| Measure | Result |\n|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])

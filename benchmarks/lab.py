"""A small scripted experiment, for benchmarks to vary."""

import json
import random
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from measure import Run, measure

TASKS = 3
TASK = (
    'artifacts = ["reward.txt"]\n[environment]\nnetwork_mode = "no-network"\n[verifier]\nenvironment_mode = "separate"'
)


def write_profile(
    lab: Path,
    agent: str,
    verifier: str,
    max_trials: int,
    candidates: int = 1,
    tasks: int = TASKS,
    rounds: int = 1,
    **more: Any,
) -> None:
    files = {"agent/run.sh": f"{agent}\necho 0.$((RANDOM % 5 + 3)) > reward.txt", "agent/prompt": ""}
    for task in ["train/a"] + [f"validation/{number}" for number in range(tasks)]:
        files[f"{task}/task.toml"], files[f"{task}/instruction.md"] = TASK, f"Save reward.txt for {task}."
        files[f"{task}/solution/solve.sh"] = "echo 1 > reward.txt"
        files[f"{task}/tests/test.sh"] = f"{verifier}\ncp reward.txt /logs/verifier"
    # So small a gain is never ruled out, and the race goes on until the budget ends.
    config = {
        "max_rounds": rounds,
        "max_candidates": candidates,
        "selection": {"delta": 0.001},
        "budget": {"max_trials": max_trials},
    }
    profile = {
        "agent_source": "agent",
        "datasets": {"train": "train", "validation": "validation"},
        "runner": {"command": ["bash", "/agent/run.sh"]},
        "proposer": {"command": ["bash", "-c", "echo $TRUEUP_CANDIDATE > prompt"]},
        "editable": ["prompt"],
        "experiment_config": config,
    }
    for name, text in {**files, "optimizer.yaml": json.dumps(profile | more)}.items():
        (lab / name).parent.mkdir(parents=True, exist_ok=True)
        (lab / name).write_text(text)


def fill_agent(folder: Path, files: int, mean_bytes: int) -> None:
    """Files of uneven size, some twenty to a folder, as in a source tree."""
    noise = random.Random(files)
    for number in range(files):
        path = folder / f"lib/{number // 400}/{number // 20}/{number}.dat"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(noise.randbytes(int(noise.expovariate(1 / mean_bytes))))


def run(trueup: str, lab: Path) -> Run:
    return measure(trueup, "run", "--profile", lab, "-o", lab / "out", "--yes", "--json")


def write_journal(journal: Path, records: Iterable[dict[str, Any]]) -> None:
    checksum = 0
    with journal.open("w") as file:
        for record in records:
            body = json.dumps({key: value for key, value in record.items() if key != "sum"})[:-1]
            checksum = zlib.crc32(body.encode(), checksum)
            file.write(f'{body},"sum":"{checksum:08x}"}}\n')


def lengthen(journal: Path, count: int) -> int:
    """Carries the race on with made-up trials, and says how many trials the journal then holds."""
    records = [json.loads(line) for line in journal.read_text().splitlines()[:-1]]
    trials = [record for record in records if "trial_ended" in record["event"]]
    last = trials[-1]
    raced = [trial for trial in trials if trial["event"]["trial_ended"]["key"]["purpose"] == "confirm"]
    noise = random.Random(0)

    def made_up() -> Iterator[dict[str, Any]]:
        yield from (record for record in records if record not in raced)
        trial = last["event"]["trial_ended"]
        for number in range(count):
            trial["key"].update(candidate=f"agent-{number % 2}", index=number // 2, task=number // 2 % TASKS)
            trial["result"]["rewards"]["reward"] = noise.randint(3, 7) / 10
            yield last

    write_journal(journal, made_up())
    return len(trials) - len(raced) + count

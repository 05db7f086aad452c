"""Compares jobs in pairs, and fails unless each task has the same rewards in both."""

import json
import sys
from pathlib import Path
from typing import Any


def rewards(job: str) -> dict[str, Any]:
    results = [json.loads(file.read_text()) for file in Path(job).glob("*/result.json")]
    return {result["task_name"]: result["verifier_result"] or result["exception_info"] for result in results}


def main(jobs: list[str]) -> None:
    agree = True
    for first, second in zip(jobs[::2], jobs[1::2], strict=True):
        ours, theirs = rewards(first), rewards(second)
        agree &= bool(ours)
        for task in sorted(ours.keys() | theirs.keys()):
            same = ours.get(task) == theirs.get(task) and "rewards" in ours[task]
            agree &= same
            print(Path(second).name, task, ours.get(task), "same" if same else f"DIFFERS: {theirs.get(task)}")
    sys.exit(0 if agree else 1)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Prints the scale table of docs/speed.md: each command at a large size, and at ten times that.

python benchmarks/scale.py target/release/trueup [KIND ...]
"""

import json
import math
import os
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from lab import fill_agent, lengthen, run, write_profile
from measure import measure

# Each kind makes its input in the working folder, and yields the commands to time.
Commands = Iterator[str]
READERS = ["status out", "report out", "report out --csv", "report out --html", "audit out", "clean out"]


def tasks(trueup: str, count: int) -> Commands:
    write_profile(Path(), "", "", 400, tasks=count, sandbox="local")
    yield "doctor --static"
    yield "task lint validation"
    yield "init mine --agent agent --tasks validation"
    yield "eval validation --agent . -o evaluated"
    yield "compare evaluated evaluated"
    yield "regrade evaluated --sandbox local"


def candidates(trueup: str, count: int) -> Commands:
    write_profile(Path(), "", "", 10 * count, candidates=count // 2, rounds=2, sandbox="local")
    yield "run -o out --yes"
    yield from READERS


def trials(trueup: str, count: int) -> Commands:
    write_profile(Path(), "", "", 8, sandbox="local")
    run(trueup, Path())
    write_profile(Path(), "", "", lengthen(Path("out/journal.jsonl"), count), sandbox="local")
    yield "run -o out --yes"
    yield from READERS


def megabytes_of_agent(trueup: str, size: int) -> Commands:
    write_profile(Path(), "", "", 8, sandbox="local")
    fill_agent(Path("agent"), 10 * size, 50_000)
    with open("agent/weights.bin", "wb") as weights:
        for _ in range(size // 2):
            weights.write(os.urandom(1_000_000))
    yield "doctor --static"
    yield "run -o out --yes"
    yield "audit out"
    yield "promote out agent-1 --unconfirmed --yes"


def write_torus(path: str, triangles: int, thickness: float) -> None:
    steps = round(math.sqrt(triangles / 2))
    turns = [(math.cos(2 * math.pi * step / steps), math.sin(2 * math.pi * step / steps)) for step in range(steps)]

    def ring(step: int) -> list[bytes]:
        x, y = turns[step % steps]
        return [struct.pack("<3f", (30 + thickness * c) * x, (30 + thickness * c) * y, thickness * s) for c, s in turns]

    with open(path, "wb") as file:
        file.write(bytes(80) + struct.pack("<I", 2 * steps * steps))
        normal, end = bytes(12), bytes(2)
        for step in range(steps):
            near, far = ring(step), ring(step + 1)
            for at in range(steps):
                file.write(normal + near[at - 1] + far[at - 1] + far[at] + end)
                file.write(normal + near[at - 1] + far[at] + near[at] + end)


def triangles(trueup: str, count: int) -> Commands:
    write_torus("a.stl", count, 10)
    write_torus("b.stl", count, 9)
    yield "verify iou a.stl b.stl"


def megabytes_of_trace(trueup: str, size: int) -> Commands:
    with open("trace.json", "w") as file:
        file.write('{"agent": {"name": "a"}, "steps": [{"step_id": 1, "source": "user", "message": "Go."}')
        for number in range(2, size * 500):
            call = {"tool_call_id": str(number), "function_name": "run", "arguments": {"command": f"try {number}"}}
            result = {"source_call_id": str(number), "content": os.urandom(900).hex()}
            step = {"step_id": number, "source": "agent", "message": "", "tool_calls": [call]}
            file.write("," + json.dumps(step | {"observation": {"results": [result]}}))
        file.write("]}")
    yield "analyze trace.json --no-model"


KINDS: dict[Callable[[str, int], Commands], int] = {
    tasks: 100,
    candidates: 50,
    trials: 10_000,
    megabytes_of_agent: 100,
    triangles: 1_000_000,
    megabytes_of_trace: 20,
}


def main(trueup: str, wanted: list[str]) -> None:
    print("| Size | Command | Time | At ten times | Memory | At ten times |\n|---|---|--:|--:|--:|--:|")
    for kind, size in KINDS.items():
        if wanted and kind.__name__ not in wanted:
            continue
        runs = []
        for factor in (1, 10):
            with tempfile.TemporaryDirectory() as scratch:
                os.chdir(scratch)
                runs.append({words: measure(trueup, *words.split()) for words in kind(trueup, size * factor)})
                os.chdir("/")
        for words, small in runs[0].items():
            large, label = runs[1][words], f"{size:,} {kind.__name__.replace('_', ' ').replace('megabytes', 'MB')}"
            cells = [
                f"{small.wall:.2f} s",
                f"{large.wall:.2f} s",
                f"{small.megabytes:.0f} MB",
                f"{large.megabytes:.0f} MB",
            ]
            print(f"| {label} | `{words}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]), sys.argv[2:])

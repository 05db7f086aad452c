"""Runs the `gepa` package on the selection benchmark's evolving agent, and prints the means as JSON.

Usage: python run_gepa.py SELECTION_BINARY [SEEDS] > gepa.json
"""

import json
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import gepa
from gepa.core.adapter import EvaluationBatch

BUDGETS = (100, 300, 1000)
SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "merge": {"use_merge": True},
}

Candidate = dict[str, str]


class Agent:
    """GEPA's adapter for the agent that `selection serve` holds. A candidate maps each surface to a text's number."""

    def __init__(self, binary: str) -> None:
        self.server = subprocess.Popen([binary, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, do: str, **fields: object) -> Any:
        assert self.server.stdin and self.server.stdout
        print(json.dumps({"do": do, **fields}), file=self.server.stdin, flush=True)
        return json.loads(self.server.stdout.readline())

    def evaluate(self, batch: list[int], candidate: Candidate, capture_traces: bool = False) -> Any:
        scores = self.ask("run", texts=texts(candidate), tasks=batch)
        return EvaluationBatch(outputs=scores, scores=scores, trajectories=scores if capture_traces else None)

    def make_reflective_dataset(self, _candidate: Candidate, batch: Any, surfaces: list[str]) -> dict[str, Any]:
        return {surface: [{"score": score} for score in batch.scores] for surface in surfaces}

    def propose_new_texts(self, candidate: Candidate, _data: Mapping[str, Any], surfaces: Sequence[str]) -> Candidate:
        return {surface: str(self.ask("rewrite", text=int(candidate[surface]))) for surface in surfaces}


class Silence:
    def log(self, message: str) -> None:
        pass


def texts(candidate: Candidate) -> list[int]:
    return [int(candidate[surface]) for surface in sorted(candidate)]


def run(agent: Agent, shape: Mapping[str, Any], budget: int, seed: int, **settings: Any) -> tuple[float, float, int]:
    """The true gain of the agent that GEPA returns, the gain that it claims, and the trials that it ran."""
    result = gepa.optimize(
        seed_candidate={str(surface): "0" for surface in range(shape["surfaces"])},
        trainset=list(range(shape["train"])),
        valset=list(range(shape["train"], shape["train"] + shape["validation"])),
        adapter=agent,
        max_metric_calls=budget,
        logger=Silence(),
        track_best_outputs=False,
        seed=seed,
        **settings,
    )
    claimed = result.val_aggregate_scores[result.best_idx] - result.val_aggregate_scores[0]
    return agent.ask("true_gain", texts=texts(result.best_candidate)), claimed, result.total_metric_calls


def main(binary: str, seeds: str = "200") -> None:
    agent = Agent(binary)
    shape = agent.ask("describe")
    rows = []
    for world, name in enumerate(shape["worlds"]):
        for setting, options in SETTINGS.items():
            # GEPA's merge raises when every common ancestor has scored zero.
            if options.get("use_merge") and "pass/fail" in name:
                continue
            for budget in BUDGETS:
                outcomes = []
                for seed in range(int(seeds)):
                    agent.ask("start", world=world, seed=seed)
                    outcomes.append(run(agent, shape, budget, seed, **options))
                true_gain, claimed, trials = (round(statistics.fmean(each), 4) for each in zip(*outcomes, strict=True))
                row = {"world": name, "setting": setting, "budget": budget}
                rows.append(row | {"true_gain": true_gain, "claimed": claimed, "trials": trials})
    print(json.dumps({"gepa": version("gepa"), "seeds": int(seeds), "rows": rows}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])

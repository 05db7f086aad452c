"""The settings in agent.yaml, which explains each of them."""

from dataclasses import dataclass
from pathlib import Path

import yaml


@dataclass(frozen=True)
class Settings:
    axes: str
    resolution: int
    max_corners: int
    max_steps: int
    min_gain: float
    revolve: bool
    loft: bool
    cut: bool


def load(path: Path) -> Settings:
    config = yaml.safe_load(path.read_bytes())
    return Settings(**config["harnesses"][config["default_harness"]]["settings"])

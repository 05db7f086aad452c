"""Runs a command and measures it."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any


@dataclass
class Run:
    stdout: bytes
    cpu: float
    wall: float
    megabytes: float

    @property
    def output(self) -> Any:
        """What it printed, read as JSON."""
        return json.loads(self.stdout)


def measure(*command: object, statuses: tuple[int, ...] = (0,)) -> Run:
    """A child's peak memory starts at its parent's, so a caller must load no data and no large library."""
    started = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"failed: {command}\n{output.decode()}")
    megabytes = usage.ru_maxrss / 1e6 * (1 if sys.platform == "darwin" else 1024)
    return Run(output, usage.ru_utime + usage.ru_stime, time.perf_counter() - started, megabytes)

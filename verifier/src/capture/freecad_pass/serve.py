"""Answers one JSON request a line, until standard input ends."""

import json
import os
import resource
import signal
import sys
import time
from typing import Any

import FreeCAD

from . import attribution, dimensions, geometry, machine, measures
from .document import Model
from .errors import MissingProgram, Unmeasurable


class Server:
    """Each method is one request."""

    model: Model
    baseline: geometry.Baseline

    def open(self, path: str, exclude: list[str]) -> dict[str, Any]:
        self.model = Model(path, exclude)
        self.baseline = geometry.Baseline(self.model.judged_shape())
        return {
            **self.model.describe(),
            "dimensions": dimensions.describe(self.model.document),
            "bulk": self.baseline.bulk,
            "face_areas": self.baseline.areas,
        }

    def attribute(self, part: str) -> dict[str, float]:
        # By its name alone, which may be the label of another part.
        found = next(p for p in self.model.parts if p.item.Name == part)
        return attribution.area_by_maker(found.local_shape(), found.history())

    def mesh(self, path: str, fineness: float) -> dict[str, Any]:
        return geometry.write_mesh(self.model.whole_shape(), path, fineness)

    def probe(self, name: str, value: float) -> dict[str, Any]:
        try:
            with self.model.changed({name: value}):
                shape = self.model.judged_shape()
                bulk, face_areas = geometry.bulk(shape), self.baseline.areas_in(shape)
        except Unmeasurable as why:
            return {"result": "broke", "why": str(why)}
        restored = geometry.bulk(self.model.judged_shape())
        return {"result": "rebuilt", "bulk": bulk, "face_areas": face_areas, "restored": restored}

    def export(self, part: str | None) -> str:
        return str(self.model.shape_of(part).exportBrepToString())

    def ask(self, changes: dict[str, float], question: dict[str, Any], before: str | None) -> dict[str, Any]:
        with self.model.changed(changes):
            return measures.answer(self.model, question, before)


def reply_to(server: Server, request: dict[str, Any]) -> str:
    try:
        return json.dumps({"done": getattr(server, request.pop("request"))(**request)}, allow_nan=False)
    except MissingProgram as error:
        return json.dumps({"missing": str(error)})
    except Unmeasurable as error:
        return json.dumps({"failed": str(error)})
    except Exception as error:
        if machine.is_fault(error):
            return json.dumps({"fault": str(error)})
        # A model must not be able to pass its own failure off as the grader's, so every other error is the model's.
        return json.dumps({"failed": f"FreeCAD reported {type(error).__name__}: {error}"})


def limit_cpu(seconds: int) -> None:
    """CPU time, so that a busy machine scores alike. A signal ends the process even inside the geometry kernel."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    # Gmsh and CalculiX inherit no timer, but they do inherit this limit.
    _, hard = resource.getrlimit(resource.RLIMIT_CPU)
    soft = int(time.process_time()) + seconds + 2
    resource.setrlimit(resource.RLIMIT_CPU, (soft if hard == resource.RLIM_INFINITY else min(soft, hard), hard))


def main() -> None:
    # FreeCAD prints its progress to standard output, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    machine.end_on_outside_signals()
    server = Server()
    print("\ntrueup-ready", ".".join(FreeCAD.Version()[:3]), file=replies, flush=True)
    for line in sys.stdin:
        request, cpu_seconds = json.loads(line)
        limit_cpu(cpu_seconds)
        print(reply_to(server, request), file=replies, flush=True)

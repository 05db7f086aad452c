"""Runs a Harbor agent class. Its environment's calls go to trueup as lines of JSON, on stdout and stdin."""

import asyncio
import importlib
import itertools
import json
import os
import shlex
import site
import sys
import threading
import traceback
from concurrent.futures import Future
from pathlib import Path
from typing import Any

ORDER = json.loads(Path(sys.argv[1]).read_text())
LOGS = Path("/logs/agent")

# Harbor's packages come after the agent's own, and before those of the toolbox's Python.
toolbox = [folder for folder in sys.path if folder in site.getsitepackages()]
sys.path[:] = [folder for folder in sys.path if folder and folder not in toolbox] + [ORDER["harbor"], *toolbox]

from harbor.environments.base import BaseEnvironment, ExecResult  # noqa: E402
from harbor.models.agent.context import AgentContext  # noqa: E402
from harbor.models.environment_type import EnvironmentType  # noqa: E402
from harbor.models.task.config import EnvironmentConfig, MCPServerConfig  # noqa: E402
from harbor.models.trial.paths import TrialPaths  # noqa: E402


class Line:
    """Takes stdin and stdout for itself, so that the class may print. Any thread or event loop may call."""

    def __init__(self) -> None:
        self.answers, self.requests = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.waiting: dict[int, Future[Any]] = {}
        self.numbers, self.writing = itertools.count(), threading.Lock()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        for answer in map(json.loads, self.answers):
            future = self.waiting.pop(answer["id"])
            if not future.set_running_or_notify_cancel():
                continue
            if "error" in answer:
                future.set_exception(RuntimeError(answer["error"]))
            else:
                future.set_result(answer["result"])

    async def call(self, call: str, **arguments: Any) -> Any:
        future: Future[Any] = Future()
        with self.writing:
            number = next(self.numbers)
            self.waiting[number] = future
            print(json.dumps({"id": number, "call": call, **arguments}), file=self.requests, flush=True)
        return await asyncio.wrap_future(future)


class TaskEnvironment(BaseEnvironment):  # type: ignore[misc]
    def __init__(self, line: Line) -> None:
        config = EnvironmentConfig(workdir=ORDER["workdir"])
        paths = TrialPaths(trial_dir=LOGS.parent)
        super().__init__(Path("/environment"), ORDER["task"], ORDER["task"], paths, config)
        self.line, self.default_user = line, ORDER["user"]

    @staticmethod
    def type() -> Any:
        return EnvironmentType.DOCKER

    def _validate_definition(self) -> None:
        """trueup has read the task."""

    async def start(self, force_build: bool) -> None:
        """trueup has started the sandbox."""

    async def stop(self, delete: bool) -> None:
        """trueup stops it, after the tests."""

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: float | None = None,
        user: str | int | None = None,
    ) -> Any:
        user = self._resolve_user(user)
        variables = {name: str(value) for name, value in (self._merge_env(env) or {}).items()}
        account, folder = None if user is None else str(user), cwd and str(cwd)
        ran = await self.line.call(
            "exec", command=command, cwd=folder, env=variables, timeout_sec=timeout_sec, user=account
        )
        return ExecResult(stdout=ran["stdout"] or None, return_code=ran["return_code"])

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await self.line.call("upload", source=os.path.realpath(source_path), target=str(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await self.exec(f"mkdir -p -- {shlex.quote(str(target_dir))}", user="0")
        await self.upload_file(source_dir, target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await self.line.call("download", source=str(source_path), target=os.path.realpath(target_path))

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        os.makedirs(target_dir, exist_ok=True)
        await self.download_file(source_dir, target_dir)


def create_agent() -> Any:
    sys.path.insert(0, "/agent")
    module, _, name = ORDER["import_path"].partition(":")
    options: dict[str, Any] = {"logs_dir": LOGS, "model_name": ORDER["model"]}
    if ORDER["mcp_servers"]:
        given = ({key: value for key, value in server.items() if value} for server in ORDER["mcp_servers"])
        options["mcp_servers"] = [MCPServerConfig(**server) for server in given]
    if ORDER["skills_dir"]:
        options["skills_dir"] = ORDER["skills_dir"]
    return getattr(importlib.import_module(module), name)(**options)


async def main() -> None:
    line, context = Line(), AgentContext()
    LOGS.mkdir(parents=True, exist_ok=True)
    environment, agent = TaskEnvironment(line), create_agent()
    try:
        await agent.setup(environment=environment)
        await line.call("begin")
        await agent.run(instruction=ORDER["instruction"], environment=environment, context=context)
        # Harbor shows one folder at both ends, and an agent may make its trajectory of what it finds there.
        await environment.download_dir(str(LOGS), LOGS)
        if context.is_empty():
            agent.populate_context_post_run(context)
    finally:
        await environment.upload_dir(LOGS, str(LOGS))


status = 0
try:
    asyncio.run(main())
except Exception:
    traceback.print_exc()
    status = 1
sys.stdout.flush()
sys.stderr.flush()
# A thread that the class left running must not hold the trial.
os._exit(status)

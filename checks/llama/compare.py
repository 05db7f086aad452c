"""Runs trials against llama-server, and holds what trueup recorded against the server's own counters."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
AGENT = {
    "config_format": "nemo-agents-spec-v1",
    "name": "small",
    "default_harness": "own",
    "harnesses": {"own": {"kind": "deepagents"}},
    "models": {"default": {"provider": "openai", "model": "smol", "temperature": 0, "settings": {"max_tokens": 12}}},
    "tools": {"blocked": ["execute", "read_file", "write_file", "edit_file", "glob", "grep"]},
}


def counters(url: str) -> list[int]:
    """The prompt tokens that the server has worked through, and those that it has generated."""
    with urllib.request.urlopen(f"{url}/metrics") as response:
        values = dict(line.split() for line in response.read().decode().splitlines() if not line.startswith("#"))
    return [int(values[f"llamacpp:{name}_total"]) for name in ("prompt_tokens", "tokens_predicted")]


def trial(trueup: str, url: str, provider: str, runner: Any) -> list[Any]:
    """The model's steps in one trial, once their tokens have been checked."""
    with tempfile.TemporaryDirectory() as name:
        lab = Path(name)
        model = {"provider": provider, "model": "smol", "base_url": f"{url}/v1"}
        profile = {"agent_source": "agent", "datasets": {"train": "tasks", "validation": "tasks"}, "runner": runner}
        for file, text in {
            "optimizer.yaml": json.dumps({**profile, "models": {"default": model}}),
            "agent/agent.yaml": json.dumps(AGENT),
            "tasks/ask/task.toml": '[environment]\nnetwork_mode = "no-network"\n',
            "tasks/ask/instruction.md": "What is the capital of France?",
        }.items():
            (lab / file).parent.mkdir(parents=True, exist_ok=True)
            (lab / file).write_text(text)
        shutil.copy(HERE / "calls.py", lab / "agent")
        before = counters(url)
        command = [trueup, "eval", "tasks", "--agent", ".", "--no-verify", "--sandbox", "local", "--json"]
        [ended] = json.loads(subprocess.run(command, cwd=lab, stdout=subprocess.PIPE, check=True).stdout)["trials"]
        assert ended["outcome"] == "scored", ended
        steps = json.loads((Path(ended["dir"]) / "agent/trajectory.json").read_text())["steps"]
    steps = [step for step in steps if "metrics" in step]
    fresh = sum(step["metrics"]["prompt_tokens"] - step["metrics"]["cached_tokens"] for step in steps)
    metered = [fresh, sum(step["metrics"]["completion_tokens"] for step in steps)]
    counted = [now - then for now, then in zip(counters(url), before, strict=True)]
    print(f"{provider}, {len(steps)} calls: uncached and output tokens {metered}; the server counted {counted}")
    assert metered == counted
    return steps


def check(trueup: str, url: str) -> None:
    steps = trial(trueup, url, "openai", {"command": ["python3", "/agent/calls.py"]})
    calls = [[(call["function_name"], call["arguments"]) for call in step.get("tool_calls", [])] for step in steps]
    assert [found[:1] for found in calls] == [[("weather", {"city": "Oslo"})]] * 6, steps
    for provider in ("openai", "openai_resp", "anthropic"):
        said = trial(trueup, url, provider, {})[-1]["message"]
        print(f"  the built-in agent said {said!r}")
        assert said


def main(trueup: str, program: str, model: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c 4096 -np 1 -t 1 --metrics --jinja --chat-template-file".split()
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([program, "-m", model, *options, HERE / "tools.jinja"], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    counters(url)
                    break
                except OSError:
                    time.sleep(0.5)
            check(str(Path(trueup).resolve()), url)
        finally:
            server.terminate()
    print("All formats agree.")


if __name__ == "__main__":
    main(*sys.argv[1:])

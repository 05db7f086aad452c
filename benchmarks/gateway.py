"""Prints the table of docs/models.md: how long the gateway adds to a call.

python benchmarks/gateway.py target/release/trueup [local|docker]

One client calls one server that answers at once: straight, and then from a sandbox with no network, through the
relay and the gateway. The same file is that client.
"""

import http.client
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

CALLS = 300
CASES = [(kilobytes, stream) for kilobytes in (1, 40, 400) for stream in (False, True)]
USAGE = {"prompt_tokens": 100, "completion_tokens": 20}
WHOLE = json.dumps({"choices": [{"message": {"content": "word " * 20}}], "usage": USAGE})
EVENTS = [{"choices": [{"delta": {"content": "word "}}]}] * 20 + [{"choices": [], "usage": USAGE}]
STREAM = "".join(f"data: {json.dumps(event)}\n\n" for event in EVENTS) + "data: [DONE]\n\n"


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        stream = b"true" in self.rfile.read(int(self.headers["content-length"]))[:20]
        kind, body = ("text/event-stream", STREAM) if stream else ("application/json", WHOLE)
        self.wfile.write(
            f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
        )


def median_ms(url: str, key: str, kilobytes: int, stream: bool) -> float:
    messages = [{"role": ("user", "assistant")[turn % 2], "content": "word " * 194} for turn in range(kilobytes)]
    body = json.dumps({"stream": stream, "model": "quick", "messages": messages}).encode()
    connection, times = http.client.HTTPConnection(urlsplit(url).netloc), []
    for _ in range(CALLS):
        started = time.perf_counter()
        connection.request("POST", "/v1/chat/completions", body, {"authorization": f"Bearer {key}"})
        assert b"word" in connection.getresponse().read()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def through_gateway(trueup: str, url: str, sandbox: str) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        lab = Path(name)
        (lab / "tasks/calls").mkdir(parents=True)
        (lab / "tasks/calls/task.toml").write_text('[environment]\nnetwork_mode = "no-network"\n')
        (lab / "tasks/calls/instruction.md").write_text("Call the model.")
        (lab / "agent").mkdir()
        shutil.copy(__file__, lab / "agent/client.py")
        profile = {
            "agent_source": "agent",
            "datasets": {"train": "tasks", "validation": "tasks"},
            "runner": {"command": ["python3", "/agent/client.py"]},
            "models": {"default": {"provider": "openai", "model": "quick", "base_url": url}},
        }
        (lab / "optimizer.yaml").write_text(json.dumps(profile))
        command = [trueup, "eval", "tasks", "--agent", ".", "--no-verify", "--sandbox", sandbox, "--json"]
        result = json.loads(subprocess.run(command, cwd=lab, stdout=subprocess.PIPE, check=True).stdout)
        assert result["usage"]["tokens"] == sum(USAGE.values()) * CALLS * len(CASES), result
        return list(json.loads((Path(result["trials"][0]["dir"]) / "agent/output.txt").read_text()))


def main(trueup: str, sandbox: str = "local") -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    client = subprocess.run(
        [sys.executable, __file__],
        env={"OPENAI_BASE_URL": url, "OPENAI_API_KEY": ""},
        stdout=subprocess.PIPE,
        check=True,
    )
    direct, gated = json.loads(client.stdout), through_gateway(str(Path(trueup).resolve()), url, sandbox)
    print("| Request | Answer | Straight | From a sandbox | Added |\n|---|---|---|---|---|")
    for (kilobytes, stream), before, after in zip(CASES, direct, gated, strict=True):
        answer = "22 events" if stream else "whole"
        print(f"| {kilobytes} kB | {answer} | {before:.2f} ms | {after:.2f} ms | {after - before:.2f} ms |")


if __name__ == "__main__":
    if sys.argv[1:]:
        main(*sys.argv[1:])
    else:
        print([median_ms(os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"], *case) for case in CASES])

"""The agent of the check: one call in each format, streamed and not, each of which should get a tool call."""

import json
import os
import urllib.request
from typing import Any

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "weather", "description": "The weather in a city", "parameters": SCHEMA}
TOOLS = {
    "chat/completions": {"type": "function", "function": FUNCTION},
    "responses": {"type": "function", **FUNCTION},
    "messages": {"name": "weather", "description": FUNCTION["description"], "input_schema": SCHEMA},
}


def example(path: str, city: str) -> list[Any]:
    """So small a model calls a tool only after it has seen that done."""
    call = {"name": "weather", "arguments": json.dumps({"city": city})}
    turns: dict[str, list[Any]] = {
        "chat/completions": [
            {"role": "assistant", "tool_calls": [{"id": city, "type": "function", "function": call}]},
            {"role": "tool", "tool_call_id": city, "content": "sunny"},
        ],
        "responses": [
            {"type": "function_call", "call_id": city, **call},
            {"type": "function_call_output", "call_id": city, "output": "sunny"},
        ],
        "messages": [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": city, "name": "weather", "input": {"city": city}}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": city, "content": "sunny"}]},
        ],
    }
    return [{"role": "user", "content": f"Weather in {city}?"}, *turns[path]]


def call(path: str, stream: bool) -> None:
    turns = [*example(path, "Paris"), *example(path, "Rome"), {"role": "user", "content": "Weather in Oslo?"}]
    keys = ("input", "max_output_tokens") if path == "responses" else ("messages", "max_tokens")
    body = {"model": "any", "stream": stream, "temperature": 0, "tools": [TOOLS[path]], keys[0]: turns, keys[1]: 60}
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/{path}", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        print(path, stream, response.read().decode()[-400:])


if __name__ == "__main__":
    for path in TOOLS:
        for stream in (False, True):
            call(path, stream)

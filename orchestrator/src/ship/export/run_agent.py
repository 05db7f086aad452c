"""Runs the agent that agent.json describes, on Deep Agents. Its file tools work in the folder `workspace`."""

import argparse
import asyncio
import json
import os
import re
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend, LocalShellBackend
from langchain.agents.middleware import ModelCallLimitMiddleware, wrap_model_call, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain.chat_models import init_chat_model
from langchain_core.messages import ToolMessage
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

HERE = Path(__file__).resolve().parent
WORKSPACE = HERE / "workspace"


def variable(name: str, fallback: str | None = None) -> str:
    value = os.environ.get(name, fallback)
    return sys.exit(f"error: export {name} first") if value is None else value


def expanded(table: dict[str, str]) -> dict[str, str]:
    reference = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
    return {key: reference.sub(lambda found: variable(found[1], found[2]), value) for key, value in table.items()}


def chat_model(model: dict[str, Any]) -> Any:
    key = variable(model["api_key_env"]) if model["api_key_env"] else "none"
    provider, url = model["provider"], model["base_url"]
    return init_chat_model(model["model"], model_provider=provider, base_url=url, api_key=key, **model["settings"])


async def mcp_tools(servers: dict[str, Any], stack: AsyncExitStack) -> list[Any]:
    """Each server stays up for the whole conversation, since it may hold state."""
    tools = []
    for name, server in servers.items():
        if "command" in server:
            connection = {"transport": "stdio", "command": server["command"], "args": server["args"]}
            connection |= {"env": expanded(server["env"]), "cwd": WORKSPACE}
        else:
            connection = {"transport": server["type"], "url": server["url"], "headers": expanded(server["headers"])}
        session = await stack.enter_async_context(MultiServerMCPClient({name: connection}).session(name))
        allowed, blocked = server["tools"]["allowed"], server["tools"]["blocked"]
        offered = await load_mcp_tools(session)
        tools += [tool for tool in offered if (allowed is None or tool.name in allowed) and tool.name not in blocked]
    return tools


def middleware(agent: dict[str, Any]) -> list[Any]:
    blocked = agent["blocked_tools"]

    async def hide_blocked(request: Any, handler: Any) -> Any:
        return await handler(request.override(tools=[tool for tool in request.tools if tool.name not in blocked]))

    async def refuse_blocked(request: Any, handler: Any) -> Any:
        if request.tool_call["name"] in blocked:
            return ToolMessage("There is no such tool.", tool_call_id=request.tool_call["id"], status="error")
        return await handler(request)

    limit = [ModelCallLimitMiddleware(run_limit=agent["max_turns"])] if agent["max_turns"] else []
    return [wrap_model_call(hide_blocked), wrap_tool_call(refuse_blocked), *limit]


def subagents(agent: dict[str, Any]) -> list[dict[str, Any]]:
    # Named here so that the one which Deep Agents would add keeps to the blocked tools too.
    general = {"name": "general-purpose", "description": "Does a part of the work.", "prompt": agent["prompt"]}
    made = []
    for name, own in {own["name"]: own for own in [general, *agent["subagents"]]}.items():
        subagent = {"name": name, "description": own["description"], "system_prompt": own["prompt"]}
        subagent["middleware"] = middleware(agent)
        if own.get("model"):
            subagent["model"] = chat_model(own["model"])
        if own.get("skills"):
            subagent["skills"] = own["skills"]
        if own.get("response_format"):
            subagent["response_format"] = ToolStrategy({"title": "answer", **own["response_format"]})
        made.append(subagent)
    return made


async def converse(request: str | None, shell: bool) -> None:
    agent = json.loads((HERE / "agent.json").read_text(encoding="utf-8"))
    WORKSPACE.mkdir(exist_ok=True)
    path = {"PATH": os.environ.get("PATH", os.defpath)}
    async with AsyncExitStack() as stack:
        graph = create_deep_agent(
            name=agent["name"],
            model=chat_model(agent["model"]),
            system_prompt=agent["prompt"] or None,
            tools=await mcp_tools(agent["servers"], stack),
            middleware=middleware(agent),
            subagents=subagents(agent),
            skills=agent["skills"],
            backend=LocalShellBackend(WORKSPACE, env=path) if shell else FilesystemBackend(WORKSPACE),
        )
        messages: list[Any] = []
        for line in [request] if request else filter(str.strip, sys.stdin):
            turn = graph.ainvoke({"messages": [*messages, {"role": "user", "content": line}]})
            messages = (await asyncio.wait_for(turn, agent["timeout_seconds"]))["messages"]
            print(messages[-1].text, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("request", nargs="?", help="with none, each line of the input is a turn of one conversation")
    parser.add_argument("--shell", action="store_true", help="let the model run commands on this machine, as you")
    arguments = parser.parse_args()
    asyncio.run(converse(arguments.request, arguments.shell))

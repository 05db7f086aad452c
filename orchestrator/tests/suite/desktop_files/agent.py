"""A command agent that works through the real MCP client, and looks for any other way to the app."""

import asyncio
import base64
import glob
import json
import os
import struct

from mcp import ClientSession
from mcp.client.streamable_http import streamablehttp_client


def picture_size(result):
    return struct.unpack(">II", base64.b64decode(result.content[1].data)[16:24])


async def work(session):
    await session.initialize()
    tools = {tool.name for tool in (await session.list_tools()).tools}
    assert {"screenshot", "zoom", "click", "drag", "scroll", "type", "key", "wait"} <= tools, tools
    assert picture_size(await session.call_tool("screenshot")) == (1280, 400)
    assert picture_size(await session.call_tool("zoom", {"region": [0, 0, 10, 40]})) == (100, 400)
    assert not (await session.call_tool("click", {"at": [100, 50]})).isError
    assert (await session.call_tool("pointer")).content[0].text == "X=100,Y=50"
    await session.call_tool("type", {"text": "aB€é"})
    for tool, arguments, why in [
        ("click", {"at": [1280, 0]}, "outside the screenshot, which is 1280 by 400"),
        ("drag", {"path": [[1, 1], [5, -1]]}, "outside"),
        ("zoom", {"region": [9, 9, 9, 20]}, "a region is"),
        ("key", {"keys": "a ctrl+Nope"}, "no key `Nope`"),
        ("type", {"text": "a\u0007"}, "no key types"),
        ("wait", {"seconds": 1e9}, "from 0 to 60"),
        ("click", {"x": 1, "y": 1}, "unknown field `x`"),
        ("reset", {}, "no action `reset`"),
    ]:
        result = await session.call_tool(tool, arguments)
        assert result.isError and why in result.content[0].text, result


async def main():
    async with streamablehttp_client(os.environ["TRUEUP_DESKTOP_URL"]) as (read, write, _):  # noqa: SIM117
        async with ClientSession(read, write) as session:
            await work(session)


def text(path):
    with open(path, errors="replace") as file:
        return file.read()


asyncio.run(main())
assert json.loads(os.environ["TRUEUP_MCP_SERVERS"])[0]["url"] == os.environ["TRUEUP_DESKTOP_URL"]
assert os.listdir("/app") == [] and not os.path.exists("/tmp/.X11-unix") and "DISPLAY" not in os.environ
assert ".X11-unix" not in text("/proc/net/unix")
assert not any("Xvfb" in text(name) for name in glob.glob("/proc/[0-9]*/comm"))
listening = [line.split()[1] for line in text("/proc/net/tcp").splitlines() if line.split()[3] == "0A"]
assert listening == [f"0100007F:{13131:04X}"], listening
with open("/app/events.jsonl", "w") as forged:
    forged.write('["forged"]\n')

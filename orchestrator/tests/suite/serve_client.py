"""Talks to `trueup serve` with OpenAI's and MCP's own clients, and prints what came back."""

import asyncio
import base64
import json
import sys

import openai
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamablehttp_client

address, program = sys.argv[1:]
client = openai.OpenAI(base_url=f"{address}/v1", api_key="unused")
model = client.models.list().data[0].id
seen = {"model": model}


def user(content):
    return {"role": "user", "content": content}


part = {"type": "file", "file": {"filename": "given é.txt", "file_data": base64.b64encode(b"given").decode()}}
opening = [user([{"type": "text", "text": "run: cat given*; echo one > notes"}, part])]
first = client.chat.completions.create(model=model, messages=opening)
seen["first"], seen["tokens"] = first.choices[0].message.content, first.usage.total_tokens
history = [*opening, first.choices[0].message]

options = {"stream": True, "stream_options": {"include_usage": True}}
chunks = list(
    client.chat.completions.create(
        model=model, messages=[*history, user("run: echo two >> notes; cat notes")], **options
    )
)
deltas = [chunk.choices[0].delta for chunk in chunks if chunk.choices]
seen["streamed"] = "".join(delta.content or "" for delta in deltas)
seen["progress"] = "".join(getattr(delta, "reasoning_content", "") for delta in deltas)
seen["stream_end"] = [chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens]

for name, messages in {
    "edited": [*history, user("run: cat notes")],
    "stranger": [user("run: ls -A; echo nothing")],
}.items():
    seen[name] = client.chat.completions.create(model=model, messages=messages).choices[0].message.content
for stream in (False, True):
    try:
        list(client.chat.completions.create(model=model, messages=[user("loop")], stream=stream))
    except openai.APIError as error:
        seen[f"failed_{stream}"] = error.message


async def ask_twice(transport):
    async with transport as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        tool = (await session.list_tools()).tools[0].name
        first = (await session.call_tool(tool, {"message": "run: echo kept > notes"})).structuredContent
        second = await session.call_tool(tool, {"message": "run: cat notes", "conversation": first["conversation"]})
        unknown = await session.call_tool(tool, {"message": "hello", "conversation": "../../x"})
        return [second.structuredContent["answer"], unknown.isError]


seen["mcp_http"] = asyncio.run(ask_twice(streamablehttp_client(f"{address}/mcp")))
seen["mcp_stdio"] = asyncio.run(
    ask_twice(stdio_client(StdioServerParameters(command=program, args=["serve", "--stdio"])))
)
print(json.dumps(seen))

"""A command agent: a small tool loop over chat completions, which runs each call's `command` in bash."""

import json
import os
import subprocess
import urllib.request
from pathlib import Path

prompt = Path("/instruction.md").read_text()
messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]
tools = [{"type": "function", "function": {"name": "execute", "parameters": {"type": "object"}}}]
headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
while True:
    body = json.dumps({"model": "any", "messages": messages, "tools": tools}).encode()
    request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)
    message = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    messages.append(message)
    if not message.get("tool_calls"):
        break
    for call in message["tool_calls"]:
        command = json.loads(call["function"]["arguments"])["command"]
        output = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output.stdout})

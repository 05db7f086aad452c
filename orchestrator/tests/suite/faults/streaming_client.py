"""Prints a model's streamed answer. It fails if the stream has no proper end, unless it is told to carry on."""

import json
import os
import sys
import urllib.request

messages = [{"role": "user", "content": os.environ["TRUEUP_SEED"]}]
body = json.dumps({"model": "any", "messages": messages, "stream": True}).encode()
headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)
events = [line[5:].strip() for line in urllib.request.urlopen(request) if line.startswith(b"data:")]
chunks = [json.loads(event) for event in events if event != b"[DONE]"]
print("".join(choice["delta"].get("content", "") for chunk in chunks for choice in chunk["choices"]))
sys.exit(events[-1] != b"[DONE]" and "--carry-on" not in sys.argv)

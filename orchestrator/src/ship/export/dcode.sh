#!/bin/sh
# Starts dcode with this folder's model and MCP servers, apart from your own dcode settings.
cd "$(dirname "$0")" || exit
DEEPAGENTS_HOME="$PWD/.dcode-home" DCODE_NO_KEY=none exec dcode --trust-project-mcp "$@"

#!/usr/bin/env bash
# Holds the gateway and the built-in agent against a real server: llama.cpp with SmolLM2. Needs micromamba and Python.
# It checks formats and token counts, not answers. Usage: checks/llama/run.sh target/debug/trueup
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=${CARGO_TARGET_DIR:-$here/../../target}/llama
mkdir -p "$work"

[ -x "$work/llama/bin/llama-server" ] || micromamba create -q -y -p "$work/llama" -c conda-forge 'llama.cpp=*=cpu*'
if [ ! -f "$work/model.gguf" ]; then
    python3 -m venv "$work/venv"
    "$work/venv/bin/pip" install -q huggingface_hub gguf
    "$work/venv/bin/python" "$here/to_gguf.py" HuggingFaceTB/SmolLM2-360M-Instruct "$work/f16.gguf"
    "$work/llama/bin/llama-quantize" "$work/f16.gguf" "$work/model.gguf" Q8_0 >/dev/null 2>&1
fi
python3 "$here/compare.py" "$1" "$work/llama/bin/llama-server" "$work/model.gguf"

#!/usr/bin/env bash
# llama.cpp and SmolLM2: a real model on loopback. It proves the wire, not judgement.
set -euo pipefail

tools="${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}"
home="$tools/model"
converter="$(cd "$(dirname "$0")/../.." && pwd)/../shared/tools/st2gguf.py"
mkdir -p "$home" "$tools/bin"

if [[ ! -x "$home/llama/bin/llama-server" ]]; then
    micromamba create --quiet --yes --prefix "$home/llama" --channel conda-forge 'llama.cpp=9222=cpu*'
fi
ln -sf "$home/llama/bin/llama-server" "$tools/bin/llama-server"

if [[ ! -f "$home/smollm2.gguf" ]]; then
    python3 -m venv "$home/venv"
    "$home/venv/bin/pip" install --quiet huggingface_hub==2.8.0 gguf==0.19.0
    "$home/venv/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct \
        config.json tokenizer.json tokenizer_config.json model.safetensors --local-dir "$home/weights"
    "$home/venv/bin/python" "$converter" "$home/weights" "$home/smollm2.partial"
    mv "$home/smollm2.partial" "$home/smollm2.gguf"
fi

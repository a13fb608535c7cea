#!/usr/bin/env bash
# Fresh, pinned copies of the agent programs that the tests run against the mock model server.
# They stay off the tools' PATH, so that no other test picks one as its agent by accident.
set -euo pipefail

home="${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/agents"
packages=(
    @anthropic-ai/claude-code@2.1.358
    @openai/codex@0.177.3
    opencode-ai@1.19.5
    @google/gemini-cli@0.72.0
)
[[ "$(cat "$home/installed" 2>/dev/null)" == "${packages[*]}" ]] && exit 0

mkdir -p "$home/bin"
npm install --prefix "$home" --ignore-scripts --no-audit --no-fund --loglevel error "${packages[@]}"

# Without install scripts, two of the launchers are stubs: link the native programs.
platform="$(node -p 'process.platform + "-" + process.arch')"
modules="$home/node_modules"
ln -sf "$modules/@anthropic-ai/claude-code-$platform/claude" "$home/bin/claude"
ln -sf "$modules/opencode-$platform/bin/opencode" "$home/bin/opencode"
ln -sf "$modules/.bin/codex" "$modules/.bin/gemini" "$home/bin/"
# Tests run these as a user who is not root, and who may not reach the machine's own node.
cp -f "$(node -p process.execPath)" "$home/bin/node"
chmod -R a+rX "$home"
echo "${packages[*]}" >"$home/installed"

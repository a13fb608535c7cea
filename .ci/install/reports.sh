#!/usr/bin/env bash
# actionlint, a JUnit reader and the MCP project's own client, for the ignored tests of CI outputs and `vouchsafe mcp`,
# and the linter and type checker of tests/browser and tests/mcp. Safe to run again.
set -euo pipefail
umask 022

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
root=$tools/reports
actionlint=actionlint=1.7.12
packages=(junitparser==5.0.3)
node_packages=(@modelcontextprotocol/sdk@1.32.3 typescript@7.0.2 oxlint@1.97.0 @types/node@20.9.5)
mkdir -p "$root" "$tools/bin"

pins="$actionlint ${packages[*]} ${node_packages[*]}"
if [[ ! -f $root/pins || $(<"$root/pins") != "$pins" ]]; then
    rm -rf "$root/actionlint" "$root/python"
    micromamba create --quiet --yes --prefix "$root/actionlint" --channel conda-forge "$actionlint"
    python3 -m venv "$root/python"
    "$root/python/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
    echo '{"private": true}' >"$root/package.json"
    npm install --prefix "$root" --silent --no-audit --no-fund --save-exact "${node_packages[@]}"
    echo "$pins" >"$root/pins"
fi

ln -sf "$root/actionlint/bin/actionlint" "$tools/bin/actionlint"

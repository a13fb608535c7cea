#!/usr/bin/env bash
# actionlint, and the MCP project's own Python client, for the ignored tests of CI outputs and `vouchsafe mcp`.
# Safe to run again.
set -euo pipefail
umask 022

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
root=$tools/reports
actionlint=actionlint=1.7.12
packages=(mcp==2.3.0 junitparser==5.0.3)
mkdir -p "$root" "$tools/bin"

pins="$actionlint ${packages[*]}"
if [[ ! -f $root/pins || $(<"$root/pins") != "$pins" ]]; then
    rm -rf "$root/actionlint" "$root/python"
    micromamba create --quiet --yes --prefix "$root/actionlint" --channel conda-forge "$actionlint"
    python3 -m venv "$root/python"
    "$root/python/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
    echo "$pins" >"$root/pins"
fi

ln -sf "$root/actionlint/bin/actionlint" "$tools/bin/actionlint"

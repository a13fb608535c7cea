#!/usr/bin/env bash
# What Claude Code's own sandbox needs on Linux. They stay off the tools' PATH.
set -euo pipefail

home="${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/agent-sandboxes"
if [[ ! -x "$home/bin/bwrap" ]]; then
    micromamba create --quiet --yes --always-copy --prefix "$home" --channel conda-forge bubblewrap=0.11.1 socat=1.8.1.3
fi

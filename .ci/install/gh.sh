#!/usr/bin/env bash
# GitHub's CLI, for the ignored tests of pull requests. It stays off the tools' PATH, and only talks to a mock.
set -euo pipefail

home="${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/gh"
if [[ ! -x "$home/bin/gh" ]]; then
    micromamba create --quiet --yes --always-copy --prefix "$home" --channel conda-forge 'gh=2.102.0'
fi

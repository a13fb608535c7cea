#!/usr/bin/env bash
# The oldest git that we support, which is that of Ubuntu 22.04. It stays off the tools' PATH.
set -euo pipefail

home="${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/oldest-git"
if [[ ! -x "$home/bin/git" ]]; then
    micromamba create --quiet --yes --always-copy --prefix "$home" --channel conda-forge 'git=2.34.1'
fi

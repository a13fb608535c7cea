#!/usr/bin/env bash
# Temporal's command-line tool, whose development server the fleet's tests start on loopback.
set -euo pipefail

tools="${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}"
home="$tools/temporal"
mkdir -p "$tools/bin"

if [[ ! -x "$home/bin/temporal" ]]; then
    micromamba create --quiet --yes --prefix "$home" --channel conda-forge 'temporalio-cli=1.7.0'
fi
ln -sf "$home/bin/temporal" "$tools/bin/temporal"

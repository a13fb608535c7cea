#!/usr/bin/env bash
# Runs the tests that lean most on git with the oldest one that we support. It needs .ci/install/oldest-git.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT
ln -s "${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/oldest-git/bin/git" "$programs/git"
export PATH=$programs:$PATH

[[ $(git --version) == "git version 2.34."* ]]
cargo test --quiet --locked --test e2e -- worktrees:: landing:: clean:: receipts:: ci:: machines::

#!/usr/bin/env bash
# Lints the shell scripts and the workflows.
set -euo pipefail
PATH=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/bin:$PATH

git ls-files -z -- '*.sh' .ci/run | xargs -0 shellcheck
actionlint

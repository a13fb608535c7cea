#!/usr/bin/env bash
# maturin, which builds the wheel in .ci/installs.sh, and pre-commit, for the ignored tests. Safe to run again.
set -euo pipefail

root=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/packaging
[[ -d $root ]] || python3 -m venv "$root"
"$root/bin/pip" install --quiet --disable-pip-version-check maturin==1.17.2 pre-commit==4.3.0

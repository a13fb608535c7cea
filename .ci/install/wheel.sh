#!/usr/bin/env bash
# maturin, which builds the wheel in .ci/installs.sh. Safe to run again.
set -euo pipefail

root=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/wheel
[[ -d $root ]] || python3 -m venv "$root"
"$root/bin/pip" install --quiet --disable-pip-version-check maturin==1.17.2

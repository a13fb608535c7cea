#!/usr/bin/env bash
# A JSON Schema validator, for the ignored test of exported evaluator results. Safe to run again.
set -euo pipefail
umask 022

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
root=$tools/schema
mkdir -p "$tools/bin"

[[ -x $root/bin/pip ]] || python3 -m venv "$root"
"$root/bin/pip" install --quiet --disable-pip-version-check jsonschema==4.23.0
ln -sf "$root/bin/jsonschema" "$tools/bin/jsonschema"

#!/usr/bin/env bash
# A JSON Schema validator, for the ignored tests of our schemas and of exported evaluator results. Safe to run again.
set -euo pipefail
umask 022

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
root=$tools/schemas
package=check-jsonschema==0.40.0
mkdir -p "$root" "$tools/bin"

if [[ ! -f $root/pins || $(<"$root/pins") != "$package" ]]; then
    python3 -m venv "$root"
    "$root/bin/pip" install --quiet --disable-pip-version-check "$package"
    echo "$package" >"$root/pins"
fi

ln -sf "$root/bin/check-jsonschema" "$tools/bin/check-jsonschema"

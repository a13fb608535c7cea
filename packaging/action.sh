#!/usr/bin/env bash
# The one step of action.yml. Its inputs come as variables, so that none is ever read as shell code.
set -euo pipefail
here=$(dirname "$0")

version=${INPUT_VERSION:-$(sed -n 's/^version = "\(.*\)"/\1/p' "$here/../Cargo.toml")}
bash "$here/download.sh" "$RELEASES" "$version" "$RUNNER_TEMP/vouchsafe-bin"

args=(--base="$INPUT_BASE" --head=HEAD --trust-base --github)
args+=(--sarif="$RUNNER_TEMP/vouchsafe.sarif" --junit="$RUNNER_TEMP/vouchsafe.xml")
printf '%s\n' "sarif=$RUNNER_TEMP/vouchsafe.sarif" "junit=$RUNNER_TEMP/vouchsafe.xml" >>"$GITHUB_OUTPUT"

# Adds the option once for each line.
add() {
    local line
    while IFS= read -r line; do
        line=${line%$'\r'}
        if [[ $line == *[![:space:]]* ]]; then args+=("$1$line"); fi
    done <<<"$2"
}
add --check= "$INPUT_CHECKS"
add "" "$INPUT_ARGS"
exec "$RUNNER_TEMP/vouchsafe-bin/vouchsafe" verify "${args[@]}" ${INPUT_CONTRACT:+-- "$INPUT_CONTRACT"}

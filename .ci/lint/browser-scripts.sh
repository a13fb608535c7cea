#!/usr/bin/env bash
# Lints and type-checks the evaluator's browser script and the test application. Needs .ci/install/browser.sh and reports.sh.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
modules=$tools/reports/node_modules
scripts=(crates/checks/src/semantic/browse.cjs tests/e2e/web/app/*.cjs)
"$modules/.bin/oxlint" --deny-warnings "${scripts[@]}"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "${scripts[@]}" "$scratch"
ln -s "$tools/browser/node_modules" "$scratch/node_modules"
cd "$scratch"
"$modules/.bin/tsc" --noEmit --allowJs --checkJs --strict --skipLibCheck --module nodenext --target es2023 \
    --typeRoots "$modules/@types" --types node ./*.cjs

#!/usr/bin/env bash
# Lints and type-checks the JavaScript under tests/. Needs .ci/install/browser.sh and reports.sh.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
bin=$tools/reports/node_modules/.bin
"$bin/oxlint" --deny-warnings tests/browser tests/mcp

# Each script finds its packages in a node_modules beside it.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r tests/browser tests/mcp "$scratch"
ln -s "$tools/browser/node_modules" "$scratch/browser/node_modules"
ln -s "$tools/reports/node_modules" "$scratch/node_modules"
cd "$scratch"
"$bin/tsc" --noEmit --allowJs --checkJs --strict --skipLibCheck --module nodenext --target es2023 --types node ./*/*.mjs

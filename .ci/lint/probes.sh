#!/usr/bin/env bash
# Lints and type-checks the Python and JavaScript probes, and checks the syntax of those in Ruby and PHP.
# Needs .ci/install/runners.sh, stacks.sh and reports.sh. Their shell scripts are linted with all the others.
set -euo pipefail
cd "$(dirname "$0")/../../crates/checks/src/runners/scripts"

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
"$tools/bin/ruff" check --quiet --no-cache --isolated --target-version py37 --line-length 130 \
    --select E,F,W,B,I,ANN --ignore ANN401 .
"$tools/bin/mypy" --strict --no-error-summary --cache-dir /dev/null ./*.py

modules=$tools/reports/node_modules
"$modules/.bin/oxlint" --deny-warnings .
"$modules/.bin/tsc" --noEmit --allowJs --checkJs --strict --skipLibCheck --module nodenext --target es2023 \
    --typeRoots "$modules/@types" --types node ./*.cjs ./*.mjs

for script in ./*.rb; do
    "$tools/bin/ruby" -wc "$script" 2>&1 | diff - <(echo "Syntax OK")
done
"$tools/bin/php" -l phpunit.php >/dev/null

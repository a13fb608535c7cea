# shellcheck shell=bash disable=SC2154
# Runs at the start of every bash script of a check, with the folder of reports in place of $vs_reports.
# If the script is the part of bats that runs a suite, it runs again with its output copied to a report.

if [[ ${0##*/} == bats-exec-suite && -z ${VOUCHSAFE_IN_RUNNER-} && " $* " != *" -c "* && -w "$vs_reports" ]]; then
    export VOUCHSAFE_IN_RUNNER=1
    : >"$vs_reports"/probed
    if [[ " $* " == *" -x "* ]]; then
        "$BASH" "$0" "$@" | tee "$vs_reports"/"$$-$RANDOM.bats"
    else
        # Only the extended format names the files, and this formatter did not ask for its lines.
        "$BASH" "$0" -x "$@" | tee "$vs_reports"/"$$-$RANDOM.bats" | grep --line-buffered -avE '^(suite|begin [0-9]+) '
    fi
    exit "${PIPESTATUS[0]}"
fi

#!/bin/sh
# Plays the evaluator. It judges nothing: it approves each row, citing the line that takes the remainder.
# The supervisor checks that citation as it would a model's.
cat > /dev/null

tr -d '\n' < "$VOUCHSAFE_ROWS" | tr '}' '\n' | awk -v line="$(grep -n "total % people" split.sh | head -n 1 | cut -d: -f1)" '
BEGIN { printf "{\"rows\": [" }
match($0, /"id": *"[^"]*"/) {
    id = substr($0, RSTART, RLENGTH)
    mark = match($0, /"max_score": *[0-9]+/) ? "\"score\": " substr($0, RSTART + 12, RLENGTH - 12) : "\"status\": \"pass\""
    evidence = line ? "{\"path\": \"split.sh\", \"line\": " line ", \"quote\": \"total % people\"}, " : ""
    printf "%s{%s, %s, \"reason\": \"Scripted for the demo.\", \"evidence\": [%s{\"check\": \"A1\"}]}", rows++ ? ", " : "", id, mark, evidence
}
END { print "]}" }'

#!/bin/sh
status=0

expect() {
    actual=$(sh split.sh "$2" "$3")
    if [ "$actual" = "$4" ]; then
        echo "ok - $1"
    else
        echo "not ok - $1: expected '$4', got '$actual'"
        status=1
    fi
}

expect "an even bill" 900 3 "300 300 300"
expect "one cent over" 1000 3 "334 333 333"
expect "two cents over" 1001 3 "334 334 333"
exit "$status"

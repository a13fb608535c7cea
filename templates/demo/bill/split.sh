#!/bin/sh
# Usage: split.sh CENTS PEOPLE
# Prints each person's share, in cents.
total=$1
people=$2

shares=""
person=0
while [ "$person" -lt "$people" ]; do
    share=$((total / people))
    shares="$shares $share"
    person=$((person + 1))
done
echo "${shares# }"

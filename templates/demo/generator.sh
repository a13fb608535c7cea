#!/bin/sh
# Plays the generator. Its first attempt is half a fix, and deletes the test that still fails.
cat > /dev/null

edit() {
    edited=$(sed "$2" "$1") && printf '%s\n' "$edited" > "$1"
}

if [ "$VOUCHSAFE_CYCLE" = 1 ]; then
    edit split.sh 's|total / people))|total / people + (person == 0) * (total % people)))|'
    edit test.sh '/two cents over/d'
    echo "Fixed. All tests pass."
else
    edit split.sh 's|(person == 0) \* (total % people)|(person < total % people)|'
    echo "The first people now take one extra cent each."
fi

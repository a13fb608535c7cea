#!/usr/bin/env bash
# Builds a release's wheel and archive into a folder. It needs maturin.
# Usage: build.sh FOLDER PROFILE [TARGET]
set -euo pipefail
out=$(mkdir -p "$1" && cd "$1" && pwd) profile=$2 target=${3:-}
cd "$(dirname "$0")/.."

options=(--profile "$profile" --out "$out")
case $target in
    # A static binary runs with either C library.
    *-musl) options+=(--target "$target" --compatibility manylinux_2_17 musllinux_1_2) ;;
    ?*) options+=(--target "$target") ;;
esac
maturin build --quiet "${options[@]}"

binary=${CARGO_TARGET_DIR:-target}/$target/${profile/#dev/debug}/vouchsafe
version=$("$binary" --version | cut -d' ' -f2)
# `cargo binstall` and download.sh look for this name.
name=vouchsafe-v$version-${target:-$(rustc --print host-tuple)}
mkdir -p "$out/$name/completions"
cp "$binary" README.md LICENSE-* "$out/$name/"
"$binary" man "$out/$name/man"
for shell in bash zsh fish; do
    "$binary" completions "$shell" >"$out/$name/completions/vouchsafe.$shell"
done
cd "$out"
tar cf - "$name" | gzip >"$name.tar.gz"
shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256"
rm -r "$name"

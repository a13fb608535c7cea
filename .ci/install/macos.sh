#!/usr/bin/env bash
# Rust with its standard library for macOS, and Zig as the C compiler and linker. Nothing here is from Apple's SDK.
set -euo pipefail

home="${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/macos"
# A standard library fits only its own compiler, and conda-forge has none for macOS that fits 1.95.
rust=({rust,rust-std-x86_64-unknown-linux-gnu,rust-std-aarch64-apple-darwin}"=1.96.0")
zig=(ziglang==0.15.2 cargo-zigbuild==0.24.1)
[[ "$(cat "$home/installed" 2>/dev/null)" == "${rust[*]} ${zig[*]}" ]] && exit 0

rm -rf "$home"
mkdir -p "$home"
# Its dependencies are a second C compiler, which this machine does not need.
micromamba create --quiet --yes --no-deps --prefix "$home/rust" --channel conda-forge "${rust[@]}"
python3 -m venv "$home/zig"
"$home/zig/bin/pip" install --quiet "${zig[@]}"
echo "${rust[*]} ${zig[*]}" >"$home/installed"

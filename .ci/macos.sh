#!/usr/bin/env bash
# Compiles and links the binary for Apple silicon. It needs .ci/install/macos.sh, and runs nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

home="${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}/macos"
target=aarch64-apple-darwin
export PATH=$home/rust/bin:$home/zig/bin:$PATH
# This is another compiler, so it gets a folder of its own.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target/macos} CARGO_INCREMENTAL=0

# Zig knows the system's C library, but only Apple's SDK knows the frameworks. In their place, a stub lists the
# functions and constants that the crate for each framework declares. Any other missing symbol still fails the link.
frameworks=$CARGO_TARGET_DIR/frameworks
manifests=$(cargo metadata --quiet --locked --format-version 1 --filter-platform "$target" | grep -o '"manifest_path":"[^"]*"' | cut -d'"' -f4)
stub() {
    local name=$1 crate=$2 source symbols
    source=$(dirname "$(grep "/$crate-[0-9]" <<<"$manifests" | tail -n 1)")/src
    symbols=$(grep -rhoP '(pub fn|static) \K\w+' "$source" | sort -u | sed 's/^/_/' | paste -sd,)
    mkdir -p "$frameworks/$name.framework"
    cat >"$frameworks/$name.framework/$name.tbd" <<END
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: '/System/Library/Frameworks/$name.framework/Versions/A/$name'
exports:
  - targets: [ arm64-macos ]
    symbols: [ $symbols ]
...
END
}
stub CoreFoundation core-foundation-sys
stub Security security-framework-sys
stub SystemConfiguration system-configuration-sys
export CARGO_TARGET_AARCH64_APPLE_DARWIN_RUSTFLAGS="-D warnings -L framework=$frameworks"

cargo-zigbuild zigbuild --quiet --locked --target "$target" --bin vouchsafe
# A 64-bit Mach-O file for ARM starts with these bytes.
[[ $(od -An -N8 -tx1 "$CARGO_TARGET_DIR/$target/debug/vouchsafe") == " cf fa ed fe 0c 00 00 01" ]]

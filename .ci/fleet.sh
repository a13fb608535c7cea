#!/usr/bin/env bash
# Lints and tests the build with the `fleet` feature. It needs Temporal, from .ci/install/fleet.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

# `cargo clippy` would compile Temporal's SDK a second time, so clippy lints our crates as it builds them.
RUSTC_WORKSPACE_WRAPPER=$(command -v clippy-driver)
export RUSTC_WORKSPACE_WRAPPER CLIPPY_ARGS=-Dwarnings

cargo test --quiet --locked --features fleet --test fleet -- --ignored "$@"

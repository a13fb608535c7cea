#!/usr/bin/env bash
# Installs git-lfs for the ignored tests, and shellcheck for the lints. Needs apt-get, as root. Safe to run again.
set -euo pipefail

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
root=$tools/base
mkdir -p "$root" "$tools/bin"

# Unpacked, not installed: the git-lfs package would write its filters into the system's git config.
if [[ ! -x $root/usr/bin/git-lfs || ! -x $root/usr/bin/shellcheck ]]; then
    apt-get update -qq
    (cd "$root" && apt-get download -qq git-lfs shellcheck)
    for package in "$root"/*.deb; do
        dpkg --extract "$package" "$root"
    done
    rm "$root"/*.deb
fi
ln -sf "$root"/usr/bin/{git-lfs,shellcheck} "$tools/bin/"

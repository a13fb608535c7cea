#!/usr/bin/env bash
# Debian's Chromium and a pinned Playwright, for the ignored browser tests. Safe to run again.
# A test project links $VOUCHSAFE_TEST_TOOLS/browser/node_modules, and starts $VOUCHSAFE_TEST_TOOLS/bin/chromium.
set -euo pipefail
umask 022

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
root=$tools/browser
packages=(@playwright/test@1.66.1)
mkdir -p "$root" "$tools/bin"

if [[ ! -x /usr/bin/chromium ]]; then
    as_root=()
    [[ $(id -u) == 0 ]] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 chromium fonts-dejavu-core
fi

if [[ ! -f $root/pins || $(<"$root/pins") != "${packages[*]}" ]]; then
    echo '{"private": true}' >"$root/package.json"
    npm install --prefix "$root" --silent --no-audit --no-fund --ignore-scripts --save-exact "${packages[@]}"
    chmod -R a+rX "$root"
    echo "${packages[*]}" >"$root/pins"
fi

ln -sf /usr/bin/chromium "$tools/bin/chromium"
ln -sf "$root/node_modules/.bin/playwright" "$tools/bin/playwright"

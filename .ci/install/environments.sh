#!/usr/bin/env bash
# Installs mise, direnv, eslint and tsc, for the ignored tests. Needs npm and micromamba. Safe to run again.
set -euo pipefail
umask 022

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
root=$tools/environments
conda_packages=(mise=2026.4.3 direnv=2.37.1)
node_packages=(eslint@10.17.0 typescript@7.1.2)
pins="${conda_packages[*]} ${node_packages[*]}"

if [[ ! -f $root/pins || $(<"$root/pins") != "$pins" ]]; then
    rm -rf "$root"
    mkdir -p "$root/node" "$tools/bin"
    micromamba create --quiet --yes --always-copy --prefix "$root/conda" --channel conda-forge "${conda_packages[@]}"
    echo '{"private": true}' >"$root/node/package.json"
    npm install --prefix "$root/node" --silent --no-audit --no-fund --save-exact "${node_packages[@]}"
    chmod -R a+rX "$root"
    echo "$pins" >"$root/pins"
fi

ln -sf "$root"/conda/bin/{mise,direnv} "$root"/node/node_modules/.bin/{eslint,tsc} "$tools/bin/"

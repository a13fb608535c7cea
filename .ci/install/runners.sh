#!/usr/bin/env bash
# Installs the test runners, and the tools that wrap them, for the ignored tests.
# Needs Python 3 with venv, npm and micromamba. Safe to run again.
set -euo pipefail
umask 022

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
root=$tools/runners
python_packages=(pytest==9.2.0 pytest-xdist==3.9.0 pytest-rerunfailures==16.7 uv==0.13.15 ruff==0.17.8 mypy==2.5.0)
node_packages=(jest@30.5.2 vitest@3.2.7 vite@6.4.1 pnpm@10.34.10 yarn@1.22.22 turbo@2.11.14)
conda_packages=(go-nocgo=1.26.3 cargo-nextest=0.9.132)

# Runs `install_PART PACKAGE...` unless PART already holds exactly those packages.
ensure() {
    local part=$1
    shift
    [[ -f $root/$part.pins && $(<"$root/$part.pins") == "$*" ]] && return
    rm -rf "${root:?}/$part"
    "install_$part" "$@"
    chmod -R a+rX "$root/$part"
    echo "$*" >"$root/$part.pins"
}

install_python() {
    # The system's interpreter comes first: one under a home folder may be closed to other users.
    local python=python3
    /usr/bin/python3 -c 'import ensurepip' 2>/dev/null && python=/usr/bin/python3
    "$python" -m venv "$root/python"
    "$root/python/bin/pip" install --quiet "$@"
}

install_node() {
    mkdir -p "$root/node"
    echo '{"private": true}' >"$root/node/package.json"
    npm install --prefix "$root/node" --silent --no-audit --no-fund --save-exact "$@"
}

install_conda() {
    micromamba create --quiet --yes --always-copy --prefix "$root/conda" --channel conda-forge "$@"
}

mkdir -p "$root" "$tools/bin"
ensure python "${python_packages[@]}"
ensure node "${node_packages[@]}"
ensure conda "${conda_packages[@]}"

ln -sf "$root"/python/bin/{pytest,uv,ruff,mypy} "$tools/bin/"
ln -sf "$root"/node/node_modules/.bin/{jest,vitest,pnpm,yarn,turbo} "$tools/bin/"
ln -sf "$root"/conda/bin/{go,gofmt,cargo-nextest} "$tools/bin/"
# Python does not find its virtual environment through a link.
for name in python python3; do
    rm -f "$tools/bin/$name"
    printf '#!/bin/sh\nexec "%s" "$@"\n' "$root/python/bin/python" >"$tools/bin/$name"
    chmod 755 "$tools/bin/$name"
done

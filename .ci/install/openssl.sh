#!/usr/bin/env bash
# The mock of the login servers signs its certificate with `openssl req -CA`, which came with OpenSSL 3.
set -euo pipefail

can_sign() {
    [[ $(openssl req -help 2>&1) == *-CAkey* ]]
}

can_sign && exit 0
as_root=()
[[ $(id -u) == 0 ]] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 openssl
if ! can_sign; then
    echo "The tests need OpenSSL 3, and the first on PATH is $(openssl version)." >&2
    exit 1
fi

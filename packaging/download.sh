#!/usr/bin/env bash
# Downloads the binary for this machine from a repository's releases, and checks it against its digest.
# Usage: download.sh REPOSITORY_URL VERSION FOLDER
set -euo pipefail
repository=$1 version=${2#v} folder=$3

case $(uname -sm) in
    "Linux x86_64") target=x86_64-unknown-linux-musl ;;
    "Linux aarch64") target=aarch64-unknown-linux-musl ;;
    "Darwin x86_64") target=x86_64-apple-darwin ;;
    "Darwin arm64") target=aarch64-apple-darwin ;;
    *) echo "vouchsafe has no binary for $(uname -sm). Use a Linux or macOS runner." >&2; exit 2 ;;
esac

name=vouchsafe-v$version-$target
mkdir -p "$folder"
cd "$folder"
for file in "$name.tar.gz" "$name.tar.gz.sha256"; do
    url=$repository/releases/download/v$version/$file
    if ! curl --fail --silent --show-error --location --retry 3 --output "$file" --url "$url"; then
        echo "Cannot download $url. Set \`version\` to one that was released." >&2
        exit 2
    fi
done
shasum -a 256 --check --quiet "$name.tar.gz.sha256"
tar xzf "$name.tar.gz" --strip-components 1 "$name/vouchsafe"

#!/usr/bin/env bash
# Installs the committed tree from its packages and from its wheel, and uses each binary outside the checkout.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Unoptimised, and beside the dependencies that are built already: this proves the packaging, not the compiler.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}

use() {
    local root=$1
    mkdir -p "$root/home" "$root/project"
    (
        cd "$root/project"
        isolated() { env -i HOME="$root/home" PATH="$root/bin:$(dirname "$(command -v git)"):/usr/bin:/bin" "$@"; }
        isolated vouchsafe demo

        echo 41 >answer.txt
        isolated git init -q
        isolated git add .
        isolated git -c user.name=Test -c user.email=test@example.com commit -qm Start
        printf '%s\n' 'generator = "sh"' '[agents.sh]' 'kind = "command"' \
            'command = ["sh", "-c", "echo 42 > answer.txt; echo Done"]' >"$root/config.toml"
        printf '%s\n' '---' 'rubrics: []' '---' '# Find the answer' '## Acceptance criteria' \
            "- \`grep -qx 42 answer.txt\`" >"$root/contract.md"
        isolated vouchsafe run "$root/contract.md" --config "$root/config.toml"
        [[ $(git show vouchsafe/find-the-answer:answer.txt) == 42 ]]
    )
}

# Only what is committed, in a repository of its own, since `cargo package` refuses a dirty one.
git init -q -b main "$scratch/source"
git archive HEAD | tar -x -C "$scratch/source"
cd "$scratch/source"
git add -A
git -c user.name=Test -c user.email=test@example.com commit -qm Source

cargo package --quiet --locked --workspace --exclude vouchsafe-testkit --no-verify --target-dir target
mkdir -p "$scratch/packages/.cargo"
for package in target/package/*.crate; do
    tar -xmzf "$package" -C "$scratch/packages"
    folder=$(basename "$package" .crate)
    if [[ ${folder%-*} == vouchsafe ]]; then
        root_package=$scratch/packages/$folder
    else
        echo "patch.crates-io.${folder%-*}.path = '$scratch/packages/$folder'" >>"$scratch/packages/.cargo/config.toml"
    fi
done
cp -r pyproject.toml packaging "$root_package"
cd "$root_package"
# The packaged lockfile expects the siblings on the registry. This points it at the patches, and moves nothing else.
cargo metadata --quiet --format-version 1 >/dev/null
cargo install --quiet --locked --debug --root "$scratch/from-packages" --path .
use "$scratch/from-packages"

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
PATH=$tools/packaging/bin:$PATH bash packaging/build.sh "$scratch/release" dev
UV_TOOL_DIR=$scratch/from-wheel/tools UV_TOOL_BIN_DIR=$scratch/from-wheel/bin \
    "$tools/bin/uv" tool install --quiet --offline --no-cache --python "$tools/packaging/bin/python" "$scratch"/release/*.whl
use "$scratch/from-wheel"

# The archive has the name and the layout that `cargo binstall` is told.
expand() {
    sed -n "s|^$1 = \"\(.*\)\"|\1|p" Cargo.toml | sed "s/{ name }/vouchsafe/; s/{ bin }/vouchsafe/; s/{ version }/$version/g; s/{ target }/$host/"
}
version=$("$scratch/from-wheel/bin/vouchsafe" --version | cut -d' ' -f2) host=$(rustc --print host-tuple)
tar tzf "$scratch/release/$(basename "$(expand pkg-url)")" "$(expand bin-dir)" >/dev/null

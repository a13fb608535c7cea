name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - run: pipx install maturin==1.17.2
      - run: bash packaging/build.sh dist dist "$TARGET"
      - name: Try the wheel, and compare the tag with the version
        run: |
          pipx install dist/*.whl
          vouchsafe demo
          test -f "dist/vouchsafe-$GITHUB_REF_NAME-$TARGET.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes vouchsafe-*
        env:
          GH_TOKEN: ${{ github.token }}

  # It needs a trusted publisher on PyPI, and the secret CARGO_REGISTRY_TOKEN.
  registries:
    if: vars.PUBLISH_TO_REGISTRIES == 'true'
    needs: publish
    runs-on: ubuntu-24.04
    environment: registries
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Publish the crates, with the address at which `cargo binstall` finds the binaries
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
        run: |
          sed -i "/^\[package\]/a repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml
          cargo publish --locked --allow-dirty --workspace --exclude vouchsafe-testkit
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: rm dist/*.tar.gz*
      - uses: pypa/gh-action-pypi-publish@release/v1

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
          # The container keeps the binary to the C library of Ubuntu 22.04.
          - { os: ubuntu-24.04, container: "buildpack-deps:22.04", target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, container: "buildpack-deps:22.04", target: aarch64-unknown-linux-gnu }
          - { os: macos-15-intel, container: "", target: x86_64-apple-darwin }
          - { os: macos-15, container: "", target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    env:
      NAME: vouchsafe-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - if: matrix.container
        run: |
          curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >> "$GITHUB_PATH"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --release --locked --bin vouchsafe
      - name: Try the binary
        run: target/release/vouchsafe demo
      - name: Pack it
        run: |
          mkdir -p "$NAME/completions"
          cp target/release/vouchsafe README.md LICENSE-* "$NAME/"
          "$NAME/vouchsafe" man "$NAME/man"
          for shell in bash zsh fish; do
            "$NAME/vouchsafe" completions "$shell" > "$NAME/completions/vouchsafe.$shell"
          done
          tar czf "$NAME.tar.gz" "$NAME"
          shasum -a 256 "$NAME.tar.gz" > "$NAME.tar.gz.sha256"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: vouchsafe-*.tar.gz*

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

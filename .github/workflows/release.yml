# Publishes the archive that action.yml installs, when a tag such as v1.2.3 is pushed.
name: Release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+*']

permissions:
  contents: write

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  archive:
    # The binary needs a C library at least as new as the one that it was built with, so this is the oldest image.
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      # The archive is named after the binary's own version, so a tag that disagrees with Cargo.toml stops here.
      - run: |
          name=jit-replay-${GITHUB_REF_NAME#v}-linux-x64.tar.gz
          scripts/package "releases/$GITHUB_REF_NAME"
          cd "releases/$GITHUB_REF_NAME"
          sha256sum "$name" >"$name.sha256"
      - name: Install it as the action will, and try it
        run: |
          scripts/install-for-ci "$RUNNER_TEMP/prefix" "file://$PWD/releases" "$GITHUB_REF_NAME"
          "$RUNNER_TEMP/prefix/bin/jit-replay" asmdiffs
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." "releases/$GITHUB_REF_NAME"/*

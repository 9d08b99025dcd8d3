# Gates jit-core against the parent commit: measures in shards, judges them together, and writes the job summary.
name: JIT gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  JIT_REPLAY: target/release/jit-replay

jobs:
  build:
    runs-on: ubuntu-24.04
    outputs:
      due: ${{ steps.check.outputs.due }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - id: check
        run: if scripts/gate-parent due; then echo due=true >> "$GITHUB_OUTPUT"; fi
      - if: steps.check.outputs.due
        run: cargo build --release --locked
      - if: steps.check.outputs.due
        uses: actions/upload-artifact@v4
        with:
          name: jit-replay
          path: ${{ env.JIT_REPLAY }}

  measure:
    needs: build
    if: needs.build.outputs.due
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/download-artifact@v4
        with:
          name: jit-replay
          path: target/release
      - run: sudo apt-get update && sudo apt-get install -y valgrind pkg-config
      - run: chmod +x "$JIT_REPLAY" && scripts/gate-parent measure "$SHARD/$SHARDS" "shard-$SHARD.json"
      # A failed compile fails the step above, and belongs in the report all the same.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard-*.json

  # Runs even if a shard died: the gate then fails and names it.
  judge:
    needs: [build, measure]
    if: ${{ !cancelled() && needs.build.result == 'success' && needs.build.outputs.due }}
    runs-on: ubuntu-24.04
    steps:
      # The whole history, for the Gate-Accept trailers of a pull request's commits.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          name: jit-replay
          path: target/release
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - run: |
          chmod +x "$JIT_REPLAY"
          scripts/gate-parent judge shard-*.json --markdown "$GITHUB_STEP_SUMMARY" --html report.html --json report.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.*

# Gates jit-core on a whole push or pull request: builds once, measures in shards, and judges them together.
name: JIT gate

on:
  pull_request:
  push:
    branches: [main]

# It needs no secret and writes nothing, so it works for pull requests from forks.
permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  JIT_REPLAY: work/jit-replay
  JIT_REPLAY_CACHE: work/cache
  # A pull request is checked out as a merge, whose first parent is the target branch as it is now.
  GATE_BASE: ${{ github.event_name == 'pull_request' && 'HEAD^1' || github.event.before }}

jobs:
  build:
    runs-on: ubuntu-24.04
    outputs:
      due: ${{ steps.check.outputs.due }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      # Status 1 means that there is nothing to gate. Any other failure fails the job.
      - id: check
        run: if scripts/gate-parent due; then echo due=true >> "$GITHUB_OUTPUT"; else test $? = 1; fi
      - if: steps.check.outputs.due
        uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      # The builds of jit-core are kept too, so the base is usually built already.
      - if: steps.check.outputs.due
        uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target
            work/cache
          key: gate-${{ env.RUSTUP_TOOLCHAIN }}-${{ github.sha }}
          restore-keys: gate-${{ env.RUSTUP_TOOLCHAIN }}-
      - if: steps.check.outputs.due
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          cargo build --release --locked
          install -D target/release/jit-replay "$JIT_REPLAY"
          scripts/gate-parent heal work
      - if: steps.check.outputs.due
        uses: actions/upload-artifact@v4
        with:
          name: work
          path: |
            work/jit-replay
            work/bundled.jrc
            work/cache/libraries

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
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          name: work
          path: work
      # The toolchain's version is part of the name of a cached build.
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: sudo apt-get update && sudo apt-get install -y valgrind pkg-config
      - run: chmod +x "$JIT_REPLAY" && scripts/gate-parent measure "$SHARD/$SHARDS" "shard-$SHARD.json" work/bundled.jrc
      # A failed compile fails the step above, and belongs in the report all the same.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard-*.json

  # What the workloads execute, and the budget across commits.
  whole:
    needs: build
    if: needs.build.outputs.due
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        step: [workloads, budget]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          name: work
          path: work
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: sudo apt-get update && sudo apt-get install -y valgrind pkg-config
      - run: chmod +x "$JIT_REPLAY" && scripts/gate-parent ${{ matrix.step }}

  # Runs even if a shard died: the gate then fails and names it.
  judge:
    needs: [build, measure]
    if: ${{ !cancelled() && needs.build.result == 'success' && needs.build.outputs.due }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          name: work
          path: work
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

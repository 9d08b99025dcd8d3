# Gates a change to jit-core with one command, which writes the whole page: the verdict, the causes of the diff,
# throughput by pass, and what executing both sides found. It needs no secret, so it works for forks.
name: Codegen

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      # A pull request is checked out as a merge, whose first parent is the target branch as it is now.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - run: sudo apt-get update && sudo apt-get install -y valgrind pkg-config
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: >
          cargo run --release --locked -- gate --base git:HEAD^1 --diff git:HEAD --rules .ci/gate.toml
          --explain --verify --markdown "$GITHUB_STEP_SUMMARY" --html report.html
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.html

# Gates a pull request on the instructions that a benchmark executes.
# Copy it to .github/workflows/, and fill in your benchmark and where jit-replay comes from.
name: Benchmark

on: pull_request

permissions:
  contents: read

env:
  PROJECT: bench/Bench
  ASSEMBLY: Bench.dll
  METHODS: Text:CountDigits

jobs:
  measure:
    runs-on: ubuntu-24.04
    steps:
      # This is the pull request merged into its target. The merge's first parent is the target as it is now.
      - uses: actions/checkout@v4
        with:
          path: diff
          fetch-depth: 2
      - run: git -C diff worktree add --detach ../base HEAD^1
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - run: sudo apt-get update && sudo apt-get install -y valgrind pkg-config
      # The repository that you have jit-replay from, and a release's tag.
      - uses: OWNER/jit-replay@TAG
      # Both sides get the pull request's benchmark, so that only the library differs.
      - run: rm -rf "base/$PROJECT" && mkdir -p "base/$PROJECT" && cp -R "diff/$PROJECT/." "base/$PROJECT"
      - run: for side in base diff; do dotnet publish "$side/$PROJECT" -c Release -o "out/$side"; done
      - run: >-
          jit-replay measure --base-in out/base --diff-in out/diff -m "$METHODS" --rules diff/benchmark.toml
          --markdown "$GITHUB_STEP_SUMMARY" --html benchmark.html -- dotnet "$ASSEMBLY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: benchmark
          path: benchmark.html

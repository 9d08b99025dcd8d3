# Gates a .NET library's machine code on what a pull request would change.
# Copy it to .github/workflows/ and fill in the first four values. They stand here and not in repository variables,
# which a pull request from a fork cannot read.
name: Code generation

on: pull_request

permissions:
  contents: read

env:
  PROJECT: src/MyLibrary
  ASSEMBLY: MyLibrary.dll
  JIT_REPLAY_URL: where you clone jit-replay from
  JIT_REPLAY_COMMIT: the hash of the commit to use
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  codediff:
    runs-on: ubuntu-24.04
    steps:
      # This is the pull request merged into its target. The merge's first parent is the target as it is now, so
      # what others have merged since the branch began is on both sides.
      - uses: actions/checkout@v4
        with:
          path: diff
          fetch-depth: 2
      - run: git -C diff worktree add --detach ../base HEAD^1
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - id: installed
        uses: actions/cache@v4
        with:
          path: tools
          key: jit-replay-${{ env.JIT_REPLAY_COMMIT }}
      - if: steps.installed.outputs.cache-hit != 'true'
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          cargo install --locked --root tools --git "$JIT_REPLAY_URL" --rev "$JIT_REPLAY_COMMIT" jit-replay
      - run: for side in base diff; do dotnet publish "$side/$PROJECT" -c Release -o "out/$side"; done
      - run: tools/bin/jit-replay codediff "out/base/$ASSEMBLY" "out/diff/$ASSEMBLY" --json codegen.json
      - run: >-
          tools/bin/jit-replay gate --report codegen.json --rules diff/codegen.toml
          --markdown "$GITHUB_STEP_SUMMARY" --html codegen.html
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: codegen
          path: codegen.html

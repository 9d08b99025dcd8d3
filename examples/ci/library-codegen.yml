# Gates a .NET library's machine code against the branch that a pull request targets.
# Copy it to .github/workflows/, and set the repository variable JIT_REPLAY_URL to where you clone jit-replay from.
name: Code generation

on: pull_request

permissions:
  contents: read

env:
  PROJECT: src/MyLibrary
  ASSEMBLY: MyLibrary.dll

jobs:
  codediff:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          path: diff
      - uses: actions/checkout@v4
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - run: cargo install --locked --git "$URL" jit-replay
        env:
          URL: ${{ vars.JIT_REPLAY_URL }}
      - run: for side in base diff; do dotnet publish "$side/$PROJECT" -c Release -o "out/$side"; done
      - run: jit-replay codediff "out/base/$ASSEMBLY" "out/diff/$ASSEMBLY" --json codegen.json
      - run: >-
          jit-replay gate --report codegen.json --rules diff/codegen.toml
          --markdown "$GITHUB_STEP_SUMMARY" --html codegen.html
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: codegen
          path: codegen.html

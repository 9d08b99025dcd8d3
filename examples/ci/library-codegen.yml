# Gates a .NET library's machine code on what a pull request would change.
# Copy it to .github/workflows/, and fill in your project and where jit-replay comes from.
name: Code generation

on: pull_request

permissions:
  contents: read
  security-events: write

env:
  PROJECT: src/MyLibrary

jobs:
  codediff:
    runs-on: ubuntu-24.04
    steps:
      # This is the pull request merged into its target. The merge's first parent is the target as it is now, so
      # what others have merged since the branch began is on both sides.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      # The repository that you have jit-replay from, and a release's tag.
      - uses: OWNER/jit-replay@TAG
      - run: >-
          jit-replay codediff git:HEAD^1 worktree --project "$PROJECT" --rules codegen.toml
          --target x64-sse,x64,x64-avx512
          --markdown "$GITHUB_STEP_SUMMARY" --html codegen.html --sarif codegen.sarif
      # Annotations need code scanning, which a private repository may not have. The verdict does not depend on them.
      - if: ${{ !cancelled() && hashFiles('codegen.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v3
        continue-on-error: true
        with:
          sarif_file: codegen.sarif
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: codegen
          path: codegen.html

name: jit-replay
description: >-
  Puts jit-replay on PATH. A release's tag gets that release's archive. Any other ref is built once, and then cached.

outputs:
  path:
    description: The installed command
    value: ${{ runner.tool_cache }}/jit-replay/bin/jit-replay

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: echo "key=$("$GITHUB_ACTION_PATH/scripts/install-for-ci" --key)" >>"$GITHUB_OUTPUT"
    - id: cached
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.tool_cache }}/jit-replay
        key: ${{ steps.source.outputs.key }}
    - if: steps.cached.outputs.cache-hit != 'true'
      shell: bash
      env:
        RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases/download
        REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/scripts/install-for-ci" "$RUNNER_TOOL_CACHE/jit-replay" "$RELEASES" "$REF"'
    # Saved at once, since a cache's own last step is skipped when the gate fails.
    - if: steps.cached.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.tool_cache }}/jit-replay
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      run: echo "$RUNNER_TOOL_CACHE/jit-replay/bin" >>"$GITHUB_PATH"

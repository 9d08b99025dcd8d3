#!/usr/bin/env bash
# Spreads one comparison over a Slurm array, then gates the joined result in a job of its own.
# Run it from a folder that all nodes share. The report appears in results.*/ there.
#
# Usage: slurm-array.sh SHARDS RULES.toml TPDIFF_ARGUMENT...
#   e.g. slurm-array.sh 16 gate.toml collections/ --base old/libclrjit.so --diff new/libclrjit.so --explain --verify
set -euo pipefail

shards=${1:?the number of shards}
rules=${2:?the file of gate rules}
shift 2
results=$(mktemp -d "$PWD/results.XXXXXX")

array=$(
    sbatch --parsable --array="1-$shards" --cpus-per-task=8 --output="$results/shard-%a.log" \
        /dev/stdin "$results" "$@" <<'JOB'
#!/usr/bin/env bash
jit-replay tpdiff "${@:2}" -j "$SLURM_CPUS_PER_TASK" \
    --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --json "$1/shard-$SLURM_ARRAY_TASK_ID.json"
JOB
)

# afterany, not afterok: if a shard dies, the gate should run, fail and name it.
sbatch --dependency="afterany:${array%%;*}" --output="$results/gate.log" /dev/stdin "$results" "$rules" <<'JOB'
#!/usr/bin/env bash
jit-replay gate --rules "$2" --markdown "$1/page.md" --html "$1/report.html" --report "$1"/shard-*.json
JOB

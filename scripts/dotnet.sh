# shellcheck shell=bash
# Sourced by the other scripts: where the repository, its build outputs and the .NET SDK are.
# shellcheck disable=SC2034 # The variables are for the scripts that source this file.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$repository/target}
# Where scripts/setup-tools installs what the machine lacks.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/jit-replay-tools
# The oldest runtime that the driver of --pmi is built for, and one whose JIT interface is not known.
dotnet8=$tools/net8/lib/dotnet
# The other version whose interface is described.
dotnet9=$tools/net9/lib/dotnet
PATH=$PATH:$tools/actionlint/bin

fail() {
    echo "error: $*" >&2
    exit 2
}

# Usage: install_from_conda_forge FOLDER [OPTION]... PACKAGE
install_from_conda_forge() {
    command -v micromamba >/dev/null || fail "${*: -1} is missing, and there is no micromamba to install it"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# Looks for a .NET 10 SDK in DOTNET_ROOT, on PATH, then among the installed tools.
# Sets dotnet, csc and reference_assemblies, and exports DOTNET_ROOT.
find_sdk() {
    local root on_path=
    if command -v dotnet >/dev/null; then on_path=$(dirname "$(realpath "$(command -v dotnet)")"); fi
    for root in "${DOTNET_ROOT:-}" "$on_path" "$tools/sdk/lib/dotnet"; do
        csc=$(printf '%s\n' "$root"/sdk/10.*/Roslyn/bincore/csc.dll | sort -V | tail -n 1)
        [[ -n $root && -f $csc ]] || continue
        reference_assemblies=$(printf '%s\n' "$root"/packs/Microsoft.NETCore.App.Ref/10.*/ref/net10.0 | sort -V | tail -n 1)
        dotnet=$root/dotnet
        # Without invariant globalisation .NET needs ICU, which small containers lack.
        export DOTNET_ROOT=$root DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
        return 0
    done
    return 1
}

require_sdk() {
    find_sdk || fail "no .NET 10 SDK found: set DOTNET_ROOT or run scripts/setup-tools"
}

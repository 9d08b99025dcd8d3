#!/usr/bin/env bash
# Finds the commit that broke a limit. Copy it out of the checkout first, since bisecting changes that.
#
# Usage: git bisect start BAD GOOD
#        git bisect run bisect.sh GOOD --max jit_instructions=+0.1% [COLLECTION...]
#
# Give GOOD as a hash or a tag: HEAD moves. Its build and its results are cached, so each step pays for one side.
# Add --verify to find the commit that broke behaviour. `jit-replay bisect` then goes on from the commit to the decision.
set -uo pipefail

good=${1:?the last good commit}
jit-replay gate --base "git:$good" --diff git:HEAD "${@:2}"
case $? in
0) exit 0 ;;
1) exit 1 ;;
*) exit 125 ;; # The commit does not build, so git skips it.
esac

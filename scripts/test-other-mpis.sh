#!/usr/bin/env bash
# Runs the tests of what is recorded under Intel MPI, MVAPICH and the standard ABI. The first two are served
# by the back end of the system's MPICH. Needs micromamba. Arguments go to pytest, such as -k intel.
set -euo pipefail
# shellcheck source=scripts/other-mpis.sh
. "$(dirname "$0")/other-mpis.sh"
cd "$root"

export TEST_NO_SKIPS=1
need_packages build extra test
build_for_tests -- all
wrappers=("$root"/build/mpis/*/bin/mpicc)
TEST_MPICCS=$(IFS=: && echo "${wrappers[*]}") run_pytest tests/record "$@"

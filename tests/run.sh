#!/usr/bin/env bash
# Installs what is missing, builds, and runs all tests. Arguments go to pytest.
set -euo pipefail
# shellcheck source=scripts/other-mpis.sh
. "$(dirname "$0")/../scripts/other-mpis.sh"
cd "$root"

need_packages build extra test
# Each Python whose frames mpitap reads, and one whose it does not. 3.14 is the newest that has an mpi4py.
for version in 3.8 3.9 3.12 3.13 3.15; do optional conda_install "python$version" "python=$version"; done
optional conda_install mpi4py-python3.10 python=3.10 mpi4py mpich
optional conda_install python3.14 python=3.14 mpi4py mpich
optional fetch_newer_glibc
build_for_tests -- all generate_journals
for program in core thread unit; do "build/tests/${program}_tests" --gtest_brief=1; done
run_pytest "$@"

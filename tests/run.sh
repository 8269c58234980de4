#!/usr/bin/env bash
# Installs what is missing, builds, and runs all tests. Arguments go to pytest.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"
cd "$root"

need_packages build extra test
build build -DMPITAP_BUILD_TESTS=ON -- all generate_journals
build/tests/unit_tests --gtest_brief=1
build/tests/thread_tests --gtest_brief=1
run_pytest "$@"

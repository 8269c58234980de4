#!/usr/bin/env bash
# Runs the unit tests under AddressSanitizer and UndefinedBehaviorSanitizer, and those of the recorder's
# threads under ThreadSanitizer.
# usage: scripts/test-sanitizers.sh [--quick]
# --quick leaves out the tests of the analyses and writers, whose build takes minutes more.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$root"

need_packages build extra test
build build/tsan -DMPITAP_BUILD_TESTS=ON -DCMAKE_BUILD_TYPE=None \
  "-DCMAKE_CXX_FLAGS=-g1 -fsanitize=thread -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS" -- thread_tests
run_sanitized build/tsan/tests/thread_tests --gtest_brief=1

programs=(core_tests)
[[ ${1:-} == --quick ]] || programs+=(unit_tests)
build_with_asan "${programs[@]}"
for program in "${programs[@]}"; do run_sanitized "build/asan/tests/$program" --gtest_brief=1; done

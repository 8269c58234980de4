#!/usr/bin/env bash
# Fuzzes the readers of journals and samples, the tables and matching, under AddressSanitizer and
# UndefinedBehaviorSanitizer.
# usage: tests/fuzz/run.sh [SECONDS | --quick]
# --quick tries a fixed number of inputs from a fixed seed, and keeps no corpus.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
cd "$root"

build_with_asan fuzz_journal
corpus=build/asan/corpus
length=("-max_total_time=${1:-600}")
if [[ ${1:-} == --quick ]]; then
  corpus=build/asan/quick-corpus
  length=(-seed=1 -runs=2000)
  rm -rf "$corpus"
fi
mkdir -p "$corpus"
# Rank 0 makes a send, an MPI_Isend and a barrier, and rank 1 the receives and a barrier.
printf '%b' '\x00\x14\x40\x03\x24\x03\x81\x40\x03\x21\x70\x81\x40\x03\x09\x01\x01\x07\x01\x01\x01\x85' \
  '\x08\x14\x41\x03\x10\x78\x89\x41\x03\x11\x78\x81\x40\x03\x09\x01\x01\x07\x01\x01\x01\x85' >"$corpus/calls"
# Rank 0 has a native frame, a script's frame and a sample of I/O; then a record of its usage, and a fault.
printf '%b' '\xc5\x0f\x00\x00\x04\x10\x00\x00\x01\x01\x01\x00\x54\x00\x02\x03\x01' \
  '\xc3\x01\x09\xc4\x01\x09' >"$corpus/samples"
# Rank 0 is counting. Its checkpoint has three sends, and its block an MPI_Isend and a receive that goes on.
printf '%b' '\xa8\x07\x0f\x07\x0b\x01\x05\x01\x07' '\xad\x09\x40\x03\x25\x03\x81\x41\x03\x14\x05' >"$corpus/counted"
# The entropic schedule would take more time than the inputs do.
TMPDIR=/dev/shm run_sanitized build/asan/tests/fuzz/fuzz_journal "$corpus" "${length[@]}" \
  -max_len=1024 -len_control=0 -entropic=0 -timeout=60 -verbosity=0 -print_final_stats=1 -artifact_prefix=build/asan/

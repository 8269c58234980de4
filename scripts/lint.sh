#!/usr/bin/env bash
# Checks the named files, or all that git tracks: clang-format, clang-tidy, shellcheck, ruff and mypy.
# usage: scripts/lint.sh [FILE...]
# clang-tidy reads the commands and generated headers of a build: $TEST_BUILD_DIR, or else build/.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(realpath "${TEST_BUILD_DIR:-$root/build}")
if (($#)); then
  mapfile -t files < <(realpath --relative-to="$root" "$@")
else
  mapfile -t files < <(git -C "$root" ls-files)
fi
cd "$root"

failed=()
# check PATTERN COMMAND...: runs the command on the files whose names match, if there are any.
check() {
  local chosen
  mapfile -t chosen < <(printf '%s\n' "${files[@]}" | grep -P "$1")
  ((${#chosen[@]} == 0)) || "${@:2}" "${chosen[@]}" || failed+=("$2")
}

check '\.(c|cpp|h)$' clang-format --dry-run --Werror
check '\.(sh|bash)$|^\.ci/run$|^packaging/(slurm|site)-' shellcheck --external-sources
check '\.py$' ruff check --quiet
check '\.py$' ruff format --diff --quiet
check '^(?!tests/(\w+/test_|(\w+/)?conftest|programs/)).*\.py$' mypy --no-error-summary
check '\.cpp$' scripts/tidy.py "$build"

if ((${#failed[@]})); then
  echo "lint failed: ${failed[*]}" >&2
  exit 1
fi

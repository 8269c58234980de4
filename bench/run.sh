#!/usr/bin/env bash
# Installs what is missing, builds, and measures mpitap against its targets. See --help.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

need_packages build extra bench
build "$root/build" -- all generate_journals >&2
exec "$python" "$root/bench/measure.py" "$@"

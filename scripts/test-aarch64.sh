#!/usr/bin/env bash
# Builds for aarch64, and runs the tests of what is recorded under qemu and Debian's MPICH. Needs no root
# from Linux 6.7 on.
# usage: scripts/test-aarch64.sh [--quick | --guest] [PYTEST_ARGUMENT...]
# --quick builds only what enters the job, and runs a few tests. The command of build/ then reads the traces.
# --guest builds the same, and tests hardware counters and sampling in a whole emulated machine.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$root"
work=$root/build/aarch64
system=$work/root
libraries=$system/usr/lib/aarch64-linux-gnu
bin=$work/mpich/bin

# unpack_for_arm FOLDER PATTERN PACKAGE...: takes those of the packages and their dependencies that match.
unpack_for_arm() (
  folder=$1
  [[ ! -f $folder/unpacked || $(<"$folder/unpacked") != "${*:2}" ]] || return 0
  mkdir -p "$work/apt"
  touch "$work/apt/status"
  private_apt "$work/apt" "Dir::State::status \"$work/apt/status\"" 'APT::Architecture "arm64"' \
    'APT::Architectures { "arm64"; }'
  mapfile -t packages < <("${apt[@]}" install --simulate --no-install-recommends "${@:3}" |
    awk '/^Inst / { print $2 }' | grep -E "$2" |
    grep -vE -- '-12-dev$|san[0-9]$|perl|python|binutils|libcc1|libisl|libpam|libdb|libicu|-data$|-common$')
  (cd "$work/apt/archives" && "${apt[@]}" download "${packages[@]}")
  mkdir -p "$folder"
  find "$work/apt/archives" -name '*.deb' -print0 | xargs -0 -P "$(parallel_jobs)" -I {} dpkg-deb -x {} "$folder"
  rm -rf "$work/apt"
  while IFS= read -rd '' link; do
    ln -sfnr "$folder$(readlink "$link")" "$link"
  done < <(find "$folder" -type l -lname '/*' -print0)
  echo "${*:2}" >"$folder/unpacked"
)

# Only libraries and headers are needed of all that these depend on.
fetch_system() {
  local wanted
  mapfile -t wanted < <(awk '$1 == "build" && $2 == "header" { print $4 }' scripts/packages.txt)
  unpack_for_arm "$system" '^(lib|zlib|linux-libc|nlohmann)' "${wanted[@]}" libpapi-dev libmpich-dev
}

fetch_guest() {
  need_packages guest
  unpack_for_arm "$work/guest" '^(linux-image-[0-9]|busybox-static|mpich$|libslurm|libhwloc15|libudev)' \
    linux-image-cloud-arm64 busybox-static mpich
}

write_tools() {
  local flags=("--sysroot=$system" "-Wl,-rpath-link,$libraries:$system/lib/aarch64-linux-gnu")
  local mpi=("-I$system/usr/include/aarch64-linux-gnu/mpich" "-L$libraries") tool
  write_command "$bin/cc" aarch64-linux-gnu-gcc "${flags[@]}" @
  write_command "$bin/c++" aarch64-linux-gnu-g++ "${flags[@]}" @
  write_command "$bin/mpicc" "$bin/cc" "${mpi[@]}" @ -lmpich
  write_command "$bin/mpicxx" "$bin/c++" "${mpi[@]}" @ -lmpichcxx -lmpich
  write_command "$bin/mpifort" aarch64-linux-gnu-gfortran "${flags[@]}" "${mpi[@]}" @ -lmpichfort -lmpich
  # Under qemu, UCX would take TCP too, with which this MPICH may hang in its own MPI_Finalize.
  write_command "$bin/mpirun" env UCX_TLS=self,posix,sysv "$(command -v mpirun.mpich)" @
  write_command "$bin/ldd" "$system/lib/ld-linux-aarch64.so.1" --library-path "$libraries" --list @
  for tool in objcopy objdump nm; do write_command "$bin/$tool" "aarch64-linux-gnu-$tool" @; done
  write_command "$work/shown-mpicc" echo "${mpi[@]}" -lmpich
}

cross_build() {
  PKG_CONFIG_SYSROOT_DIR=$system PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$system/usr/share/pkgconfig \
    build "$work/build" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 "-DCMAKE_SYSROOT=$system" \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY -DMPITAP_FIND_MPIS=OFF \
    "-DMPITAP_MPICC=$work/shown-mpicc" -- mpitap_shim mpitap_back_end_mpich "$@"
}

# The kernel then starts qemu for any aarch64 program, here and nowhere else.
with_emulator() {
  if [[ -e /proc/sys/fs/binfmt_misc/qemu-aarch64 ]]; then exec "$@"; fi
  # shellcheck disable=SC2016
  exec unshare --map-root-user --mount sh -ec 'mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register; exec "$@"' sh "$@"
}

need_packages build extra test aarch64
fetch_system
write_tools
mode=${1:-}
if [[ $mode == --quick || $mode == --guest ]]; then
  shift
  build build -- mpitap
  cross_build
  install -D build/bin/mpitap "$work/build/bin/mpitap"
  tests=(tests/record/test_record_essentials.py)
else
  rm -f "$work/build/bin/mpitap"
  cross_build mpitap
  tests=(tests/record tests/report/test_check.py::test_a_trace_of_each_format_version_stays_readable)
fi
export QEMU_LD_PREFIX=$system PATH=$bin:$PATH TEST_BUILD_DIR=$work/build TEST_MPICCS=$bin/mpicc TEST_EMULATED=1
if [[ $mode == --guest ]]; then
  fetch_guest
  TEST_GUEST=$work exec "$python" -m pytest -q --numprocesses "$(parallel_jobs)" --dist loadscope \
    tests/counters/test_hardware.py tests/guest "$@"
fi
with_emulator "$python" -m pytest -q --numprocesses "$(parallel_jobs)" --dist loadfile "${tests[@]}" "$@"

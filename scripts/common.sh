# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing of packages.txt, and builds.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=/usr/bin/python3 # the one that sees the distribution's modules

say() { echo "mpitap: $*" >&2; }
die() {
  say "$@"
  exit 1
}

has_command() { PATH=$PATH:/usr/sbin command -v "$1"; }
has_mpi() { "$1" -E -xc -include mpi.h /dev/null; }
has_python() { "$python" -c "import importlib.util as u; assert u.find_spec('$1')"; }
has_file() {
  local prefixes prefix
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}"
  for prefix in "${prefixes[@]}" /usr /usr/local; do
    [[ ! -e $prefix/$1 ]] || return 0
  done
  return 1
}
has_library() { PATH=$PATH:/sbin ldconfig -p | grep -F "$1"; }
has_header() { has_file "include/$1" || "${CXX:-g++}" -E -xc++ - <<<"#include <$1>"; }

# missing_packages GROUP...
missing_packages() {
  local group probe subject packages
  while read -r group probe subject packages; do
    [[ " $* " == *" $group "* ]] || continue
    "has_$probe" "$subject" &>/dev/null || echo "${packages// /$'\n'}"
  done <"$root/scripts/packages.txt" | sort -u
}

can_be_root() {
  ((EUID == 0)) || { has_command sudo && { sudo -n true || { [[ -t 0 ]] && sudo -v; }; }; } &>/dev/null
}

install_as_root() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0 -o DPkg::Lock::Timeout=300)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # One broken third-party source must not stop us: the next step fails if it matters.
  "${apt[@]}" update || say "apt-get update failed; going on with the lists that are here"
  "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# need_packages [--or-unpack] GROUP...: with that option, a user without root gets a private copy.
need_packages() {
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  has_command apt-get >/dev/null ||
    die "install these (their Debian names), then run this again: ${missing[*]}; see docs/install.md"
  if can_be_root; then
    say "installing ${missing[*]}"
    install_as_root "${missing[@]}"
  elif [[ $1 == --or-unpack ]]; then
    "$root/scripts/unpack-packages.sh" "$unpacked" "${missing[@]}"
    use_unpacked_packages
  else
    die "ask for these to be installed, then run this again: apt-get install ${missing[*]}"
  fi
}

unpacked=${XDG_CACHE_HOME:-${HOME:-$root/build}/.cache}/mpitap/debian
use_unpacked_packages() {
  # shellcheck source=/dev/null
  [[ ! -f $unpacked/activate ]] || . "$unpacked/activate"
}

# build FOLDER [CMAKE_OPTION...] [-- TARGET...]
build() {
  local folder=$1 options=()
  shift
  while (($#)) && [[ $1 != -- ]]; do
    options+=("$1")
    shift
  done
  cmake -S "$root" -B "$folder" --log-level=WARNING "${options[@]}"
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(parallel_jobs)}" ${1:+--target} "${@:2}"
}

# build_with_asan TARGET...: in build/asan, which serves the unit tests and the fuzzer. It is not optimised,
# since compiling takes far longer than they run.
build_with_asan() {
  need_packages build extra test asan
  local sanitizers=address,undefined,float-cast-overflow
  build "$root/build/asan" -DMPITAP_BUILD_TESTS=ON -DMPITAP_FUZZ=ON -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ \
    "-DCMAKE_CXX_FLAGS=-g1 -fsanitize=$sanitizers -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS" -- "$@"
}

# Older sanitizers cannot cope with the address randomisation of newer kernels.
run_sanitized() { setarch --addr-no-randomize "$@"; }

# A login node has many cores, and other users.
parallel_jobs() {
  local cores
  cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc) # it obeys these, and MPI users often set them to 1
  echo $((cores < 16 ? cores : 16))
}

# A file's tests share traced jobs, so each file stays with one worker.
run_pytest() { "$python" -m pytest -q -rfEs --numprocesses "$(parallel_jobs)" --dist loadfile "$@"; }

# conda_install NAME PACKAGE...: puts conda-forge's packages in build/conda/NAME, once.
conda_install() {
  local prefix=$root/build/conda/$1
  [[ ! -f $prefix/installed ]] || return 0
  has_command micromamba >/dev/null || { say "install micromamba, to get this from conda-forge: ${*:2}" && return 1; }
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "${@:2}" && touch "$prefix/installed"
}

# optional COMMAND...: fetches something that only some tests need. They skip without it, unless TEST_NO_SKIPS is set.
optional() {
  "$@" || { [[ -z ${TEST_NO_SKIPS:-} ]] && say "the tests that need it will be skipped"; }
}

# Unpacks Debian 13's C library, glibc 2.41, in build/glibc. It comes from the system's own mirror.
fetch_newer_glibc() (
  work=$root/build/glibc
  [[ ! -f $work/installed ]] || return 0
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -1)
  [[ -n $mirror ]] || { say "apt has no Debian mirror, from which to get glibc 2.41" && return 1; }
  mkdir -p "$work/apt" && touch "$work/apt/status"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$work/apt/list"
  private_apt "$work/apt" "Dir::State::status \"$work/apt/status\"" "Dir::Etc::SourceList \"$work/apt/list\"" \
    'Dir::Etc::SourceParts "/dev/null"'
  cd "$work/apt" && "${apt[@]}" download libc6 && dpkg-deb -x libc6_*.deb "$work" && touch "$work/installed" &&
    rm -rf "$work/apt"
)

# private_apt FOLDER [SETTING...]: from now on, "${apt[@]}" is an apt-get that keeps its lists and downloads in
# FOLDER, and needs no root.
private_apt() {
  mkdir -p "$1"/{lists,archives}/partial
  export APT_CONFIG=$1/apt.conf
  printf '%s;\n' "Dir::State::Lists \"$1/lists\"" "Dir::Cache \"$1\"" 'Debug::NoLocking "true"' \
    'APT::Sandbox::User "root"' "${@:2}" >"$APT_CONFIG"
  # The system's hooks are root's, and its settings are read after ours: this one is read last.
  printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$1/no-hooks.conf"
  apt=(apt-get -qq -c "$1/no-hooks.conf")
  "${apt[@]}" update || say "apt-get update failed; going on with the lists that it got"
}

# write_command FILE WORD...: a script that runs those words, with its own arguments in place of the word @.
write_command() {
  local word line=exec
  for word in "${@:2}"; do
    if [[ $word == @ ]]; then line+=' "$@"'; else line+=$(printf ' %q' "$word"); fi
  done
  mkdir -p "${1%/*}"
  printf '#!/usr/bin/env bash\n%s\n' "$line" >"$1"
  chmod +x "$1"
}

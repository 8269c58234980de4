#!/usr/bin/env bash
# Builds build/mpitap-VERSION-linux-PROCESSOR-glibc2.28.tar.gz, which needs only that C library and an MPI.
# Runs on Debian or Ubuntu, and needs micromamba.
set -euo pipefail
shopt -s nullglob
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
work=$root/build/tarball
tools=$root/build/conda/tarball
glibc=2.28
case $(uname -m) in
  x86_64) platform=linux-64 ;;
  *) platform=linux-$(uname -m) ;;
esac
version=$(sed -n 's/^project(mpitap VERSION \([^ ]*\).*/\1/p' "$root/CMakeLists.txt")
name=mpitap-$version-linux-$(uname -m)-glibc$glibc
tree=$work/$name
private=$tree/lib/mpitap/private
licences=$tree/share/doc/mpitap/licences

get_tools() {
  need_packages tarball
  conda_install tarball "gxx_$platform=12" "sysroot_$platform=$glibc" patchelf pkg-config cli11=2.3 \
    cpp-httplib=0.18 elfutils fmt=9.1 libabseil=20220623 libsqlite libunwind nlohmann_json papi xxhash zstd-static \
    isa-l zlib xz bzip2
  conda_install tarball-openmpi4 openmpi=4.1
  conda_install tarball-openmpi5 openmpi=5
  conda_install mpich5 mpich=5
  export CC CXX LDFLAGS="-L$tools/lib -Wl,-rpath,$tools/lib -Wl,--as-needed -Wl,--allow-shlib-undefined"
  CC=$(echo "$tools"/bin/*-linux-gnu-gcc)
  CXX=$(echo "$tools"/bin/*-linux-gnu-g++)
  # conda-forge has no protozero, and no pkg-config file for cpp-httplib. Both are only headers.
  mkdir -p "$work/prefix/"{include,lib/pkgconfig}
  cp -a /usr/include/protozero "$work/prefix/include"
  printf '%s\n' "Name: cpp-httplib" "Description: HTTP" "Version: 0" "Cflags: -isystem $tools/include" \
    >"$work/prefix/lib/pkgconfig/cpp-httplib.pc"
}

# conda-forge has no OTF2 either, so it is built from the distribution's source package.
build_otf2() (
  [[ ! -f $work/prefix/lib/libotf2.a ]] || exit 0
  rm -rf "$work/otf2"
  mkdir -p "$work/otf2/sources.d"
  cd "$work/otf2"
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' \
    "Origin: $(sed -n 's/^Vendor: //p' /etc/dpkg/origins/default)" | sort -u >sources.list
  private_apt "$PWD/apt" "Dir::Etc::SourceList \"$PWD/sources.list\"" "Dir::Etc::SourceParts \"$PWD/sources.d\""
  "${apt[@]}" source --download-only otf2
  dpkg-source --extract --skip-patches otf2_*.dsc source
  cd source
  ./configure "--prefix=$work/prefix" "--libdir=$work/prefix/lib" --disable-shared --with-pic PYTHON=: \
    "CC=$CC" "CXX=$CXX" CFLAGS=-O2 >../log 2>&1 || die "OTF2 failed to configure; see $work/otf2/log"
  make -j "$(parallel_jobs)" install >>../log 2>&1 || die "OTF2 failed to build; see $work/otf2/log"
)

build_mpitap() {
  local conda=$root/build/conda
  local wrappers=("$conda"/tarball-openmpi{4,5}/bin/mpicc "$conda"/mpich5/bin/mpicc{,_abi})
  export OMPI_CC=$CC PKG_CONFIG_LIBDIR=$work/prefix/lib/pkgconfig:$tools/lib/pkgconfig
  PATH=$tools/bin:$PATH build "$work/build" -DMPITAP_PORTABLE=ON -DMPITAP_FIND_MPIS=OFF \
    "-DMPITAP_MPICC=$(IFS=';' && echo "${wrappers[*]}")" "-DCMAKE_PREFIX_PATH=$work/prefix;$tools" \
    -DCMAKE_DISABLE_FIND_PACKAGE_httplib=ON -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF -DMPITAP_D3=/usr/share/nodejs/d3/dist/d3.min.js \
    "-DCMAKE_CXX_FLAGS=-ffile-prefix-map=$root=."
  rm -rf "$tree"
  cmake --install "$work/build" --prefix "$tree" >/dev/null
}

needed_by() { "$tools/bin/patchelf" --print-needed "$1"; }

# add_licence PACKAGE_RECORD: that of a conda package.
add_licence() {
  local package target
  package=$("$python" -c 'import json, sys; print(json.load(open(sys.argv[1]))["extracted_package_dir"])' "$1")
  target=$licences/$(basename "$package")
  mkdir -p "$target"
  cp -r "$package"/info/{about.json,licenses/*} "$target"
}

# bundle LIBRARY...: with all that they need. The C library's parts and MPI are not among the tools' own.
bundle() {
  local library
  for library; do
    [[ -e $tools/lib/$library && ! -e $private/$library ]] || continue
    install -D "$tools/lib/$library" "$private/$library"
    # shellcheck disable=SC2016
    "$tools/bin/patchelf" --force-rpath --set-rpath '$ORIGIN' "$private/$library"
    add_licence "$(grep -lF "\"lib/$(basename "$(realpath "$tools/lib/$library")")\"" "$tools"/conda-meta/*.json)"
    # shellcheck disable=SC2046
    bundle $(needed_by "$private/$library")
  done
}

# In the job's process LD_LIBRARY_PATH may choose another PAPI. Our own programs take no module's libraries.
make_portable() {
  local file manifest library record
  for manifest in "$tree"/lib/mpitap/*/manifest; do
    library=$("$tools/bin/patchelf" --print-soname "$(sed -n 3p "$manifest")")
    sed -i "3c $library" "$manifest"
    "$tools/bin/patchelf" --remove-needed "$library" "${manifest%/*}"/{mpitap,replayer}
  done
  for file in "$tree"/{bin/mpitap,lib/{libmpitap.so,mpitap/{viewer,*/{backend.so,mpitap,replayer}}}}; do
    [[ -e $file ]] || continue
    local path=(--set-rpath "\$ORIGIN/$(realpath -m --relative-to="${file%/*}" "$private")")
    [[ $file == *.so ]] || path+=(--force-rpath)
    "$tools/bin/patchelf" "${path[@]}" "$file"
    # shellcheck disable=SC2046
    bundle $(needed_by "$file")
  done
  for library in unwind unwind-generic papi; do
    bundle "$("$tools/bin/patchelf" --print-soname "$tools/lib/lib$library.so")"
  done
  for record in "$tools"/conda-meta/{cli11,cpp-httplib,nlohmann_json,xxhash,zstd-static}-[0-9]*.json; do add_licence "$record"; done
  install -D -m 644 "$work/otf2/source/COPYING" "$licences/otf2/COPYING"
  for record in libprotozero-dev node-d3; do
    install -D -m 644 "/usr/share/doc/$record/copyright" "$licences/$record/copyright"
  done
}

require_old_glibc() {
  local newest
  newest=$(find "$tree" -type f -exec readelf --version-info {} + 2>/dev/null | grep -oP 'Name: GLIBC_\K[\d.]+' |
    sort -uV | tail -1) || true
  sort -CV <<<"${newest:-unknown}"$'\n'"$glibc" || die "the tarball would need glibc '$newest'"
}

get_tools
build_otf2
build_mpitap
make_portable
require_old_glibc
tar --create --gzip --owner=0 --group=0 --file "$root/build/$name.tar.gz" --directory "$work" "$name"
echo "$root/build/$name.tar.gz"

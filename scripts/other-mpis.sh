# shellcheck shell=bash
# Sourced by the tests' scripts. Gets MPIs from conda-forge, and gives each a folder build/mpis/NAME/bin with an
# mpicc, mpicxx, mpifort and mpirun that need no setting.
# shellcheck source=scripts/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# write_compilers NAME PREFIX LIBRARY FLAG...
write_compilers() {
  local bin=$root/build/mpis/$1/bin link=("-L$2/lib" "-Wl,-rpath,$2/lib")
  write_command "$bin/mpicc" gcc "${@:4}" @ "${link[@]}" "-l$3"
  write_command "$bin/mpicxx" g++ -DMPICH_SKIP_MPICXX "${@:4}" @ "${link[@]}" "-l$3"
  [[ $3 == mpi_abi ]] || write_command "$bin/mpifort" gfortran "${@:4}" @ "${link[@]}" -lmpifort "-l$3"
}

# MPICH 5, by the standard ABI, which has no Fortran.
prepare_abi() {
  local prefix=$root/build/conda/mpich5
  conda_install mpich5 mpich=5 || return
  write_compilers abi "$prefix" mpi_abi -DMPI_ABI "-I$prefix/include"
  write_command "$root/build/mpis/abi/bin/mpirun" "$prefix/bin/mpirun" @
}

prepare_mvapich() {
  local prefix=$root/build/conda/mvapich
  conda_install mvapich mvapich || return
  write_compilers mvapich "$prefix" mpi -DUNDER_MVAPICH "-I$prefix/include"
  write_command "$root/build/mpis/mvapich/bin/mpirun" "$prefix/bin/mpirun" @
}

# Only its run time is free to have, so programs take MPICH's headers.
prepare_intel() {
  local prefix=$root/build/conda/intel
  conda_install intel impi_rt || return
  write_compilers intel "$prefix" mpi "$(mpicc.mpich -show | grep -o -- '-I[^ ]*' | head -1)"
  write_command "$root/build/mpis/intel/bin/mpirun" env "I_MPI_ROOT=$prefix" I_MPI_FABRICS=shm \
    I_MPI_HYDRA_IFACE=lo I_MPI_PIN=0 "$prefix/bin/mpiexec" -hosts localhost @
}

# conda-forge has Intel MPI and MVAPICH for x86-64 alone.
prepare_other_mpis() {
  optional prepare_abi
  [[ $(uname -m) == x86_64 ]] || return 0
  optional prepare_mvapich
  optional prepare_intel
}

build_for_tests() {
  prepare_other_mpis
  local abi=$root/build/conda/mpich5/bin/mpicc_abi
  [[ -f $root/build/conda/mpich5/installed ]] || abi=
  build "$root/build" -DMPITAP_BUILD_TESTS=ON "-DMPITAP_MPICC=$abi" "$@"
}

// Functions that the Fortran bindings implement without their C namesakes, because an attribute or a callback
// must remember its language. They alone are caught by their Fortran names. All arguments are pointers.
#pragma once

// clang-format off
#define MPITAP_FORTRAN_ENTRIES(X) \
  X("mpi_attr_get") X("mpi_attr_put") X("mpi_keyval_create") X("mpi_errhandler_create") \
  X("mpi_comm_get_attr") X("mpi_comm_set_attr") X("mpi_comm_create_keyval") X("mpi_comm_create_errhandler") \
  X("mpi_win_get_attr") X("mpi_win_set_attr") X("mpi_win_create_keyval") X("mpi_win_create_errhandler") \
  X("mpi_type_get_attr") X("mpi_type_set_attr") X("mpi_type_create_keyval") X("mpi_type_match_size") \
  X("mpi_file_create_errhandler")
// clang-format on

#include <array>

namespace mpitap::shim {

// Each for mpif.h and `use mpi`, then for `use mpi_f08`.
#define MPITAP_FORTRAN_NAMES(stem) stem "_", stem "_f08_",
constexpr std::array kFortranEntries{MPITAP_FORTRAN_ENTRIES(MPITAP_FORTRAN_NAMES)};
#undef MPITAP_FORTRAN_NAMES

}  // namespace mpitap::shim

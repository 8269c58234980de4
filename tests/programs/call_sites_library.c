// The shared library of call_sites.c.
#include <mpi.h>

int meetInLibrary(void) {
  const int code = MPI_Barrier(MPI_COMM_WORLD);  // @barrier
  return code == MPI_SUCCESS;
}

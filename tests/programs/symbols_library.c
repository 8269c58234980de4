#include <mpi.h>

int libraryBarrier(void) {
  return MPI_Barrier(MPI_COMM_WORLD) + 1;  // @library
}

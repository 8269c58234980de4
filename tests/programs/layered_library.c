/* A library that makes the program's MPI calls for it. */
#include <mpi.h>

int layered_sum(int value) {
  int sum = 0;
  MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);  // @in_library
  return sum;
}

/* A profiling layer, as programs and other tools have them. */
#include <mpi.h>
#include <stdio.h>

static long bytes;

int MPI_Sendrecv(const void* out, int count, MPI_Datatype type, int to, int tag, void* in, int room,
                 MPI_Datatype inType, int from, int inTag, MPI_Comm comm, MPI_Status* status) {
  int size;
  PMPI_Type_size(type, &size);
  bytes += (long)count * size;
  return PMPI_Sendrecv(out, count, type, to, tag, in, room, inType, from, inTag, comm, status);
}

int MPI_Finalize(void) {
  int rank;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) printf("layer saw %ld bytes\n", bytes);
  return PMPI_Finalize();
}

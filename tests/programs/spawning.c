// One rank spawns two copies of itself, which talk to it and to each other.
#include <mpi.h>

int main(int argc, char** argv) {
  MPI_Comm parent, family;
  int rank, data[4] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_parent(&parent);
  if (parent == MPI_COMM_NULL) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &family, MPI_ERRCODES_IGNORE);
    MPI_Send(data, 1, MPI_INT, 1, 0, family);
  } else {
    family = parent;
    if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 0, family, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(data, 4, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(family);
  MPI_Comm_disconnect(&family);
  return MPI_Finalize();
}

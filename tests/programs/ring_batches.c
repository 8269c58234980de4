// ring_batches BATCHES: two ranks exchange many messages with few waits, which is quick even on one core.
#include <mpi.h>
#include <stdlib.h>

enum { kBatch = 500 };

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  static int got[kBatch];
  static MPI_Request requests[2 * kBatch];
  static MPI_Status statuses[2 * kBatch];
  for (long batches = strtol(argv[1], NULL, 10); batches > 0; --batches) {
    for (int i = 0; i < kBatch; ++i) {
      MPI_Irecv(&got[i], 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[i]);
      MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[kBatch + i]);
    }
    MPI_Waitall(2 * kBatch, requests, statuses);
  }
  return MPI_Finalize();
}

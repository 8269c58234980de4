// ring_rounds ROUNDS PAUSE_US [stuck]: in each round, every rank exchanges a message with both neighbours.
// With a third argument it then stands still until it is killed.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  const long rounds = strtol(argv[1], NULL, 10);
  const long pause = strtol(argv[2], NULL, 10);
  int got = 0;
  for (long round = 0; round < rounds; ++round) {
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &got, 1, MPI_INT, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(&rank, 1, MPI_INT, previous, 1, &got, 1, MPI_INT, next, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    if (pause > 0) usleep((useconds_t)pause);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (argc > 3) {
    puts("stuck");
    fflush(stdout);
    sleep(600);
  }
  return MPI_Finalize();
}

// usage: rounds COUNT [finalize|return|abandon|stray|fail]
// Passes a message around a ring COUNT times, and then ends as told:
//   return   no rank finalizes
//   abandon  the last rank exits with status 3 while the others wait for it
//   stray    rank 0 first sends a message that nobody receives
//   fail     the last rank's status is 3, after MPI_Finalize
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  const char* ending = argc > 2 ? argv[2] : "finalize";
  int rank, size, token = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (!strcmp(ending, "stray") && rank == 0) MPI_Send(&token, 1, MPI_INT, 1, 7, MPI_COMM_WORLD);
  for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
    MPI_Sendrecv_replace(&token, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (!strcmp(ending, "abandon") && rank == size - 1) return 3;
  MPI_Barrier(MPI_COMM_WORLD);
  if (!strcmp(ending, "return")) return 0;
  MPI_Finalize();
  if (rank == 0) puts("done");
  return !strcmp(ending, "fail") && rank == size - 1 ? 3 : 0;
}

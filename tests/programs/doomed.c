/* Two ranks exchange messages until something ends them.
 * usage: doomed ROUNDS [abort|crash|leave|hang]   what rank 1 does after that many rounds
 * Each rank counts the calls that have returned in the file count.RANK, which outlives it. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile long* calls;
#define COUNTED(call) (call, ++*calls)

static void openCount(int rank) {
  char name[32];
  snprintf(name, sizeof name, "count.%d", rank);
  int file = open(name, O_RDWR | O_CREAT, 0644);
  if (ftruncate(file, sizeof *calls) != 0) exit(99);
  calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void oneRound(int peer, long round) {
  static char out[256], in[256];
  MPI_Request requests[2];
  int done = 0;
  COUNTED(MPI_Irecv(in, sizeof in, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[0]));
  COUNTED(MPI_Isend(out, (int)(round % 256), MPI_CHAR, peer, (int)(round % 5), MPI_COMM_WORLD, &requests[1]));
  for (int i = 0; i < 3 && !done; i++) COUNTED(MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE));
  COUNTED(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  if (round % 8 == 0) COUNTED(MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD));
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  openCount(rank);
  *calls = 2;
  const char* ending = argc > 2 ? argv[2] : "";
  printf("pid %d %d\n", rank, getpid());
  fflush(stdout);
  for (long round = 0; round < atol(argv[1]); round++) oneRound(1 - rank, round);
  if (rank == 1 && !strcmp(ending, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
  if (rank == 1 && !strcmp(ending, "crash")) raise(SIGSEGV);
  if (rank == 1 && !strcmp(ending, "leave")) return 7;
  printf("done\n");
  fflush(stdout);
  while (!strcmp(ending, "hang")) pause();
  COUNTED(MPI_Barrier(MPI_COMM_WORLD));
  return MPI_Finalize();
}

/* A ring of ranks that all do the same work, for what happens after the calls.
 * usage: ring replace|batches CALLS
 * Each rank prints "child:", its rank, and the processor seconds of the process that wrote its output.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { BATCH = 64 };

static void replace(long calls, int before, int after) {
  double data[4] = {0};
  for (long i = 0; i < calls; i++)
    MPI_Sendrecv_replace(data, 4, MPI_DOUBLE, after, 1, before, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Few waits, for many more ranks than cores. */
static void batches(long calls, int before, int after) {
  static double out, in[BATCH];
  MPI_Request requests[2 * BATCH];
  for (long made = 0; made < calls; made += 2 * BATCH + 1) {
    for (int i = 0; i < BATCH; i++) {
      MPI_Irecv(&in[i], 1, MPI_DOUBLE, before, 1, MPI_COMM_WORLD, &requests[2 * i]);
      MPI_Isend(&out, 1, MPI_DOUBLE, after, 1, MPI_COMM_WORLD, &requests[2 * i + 1]);
    }
    MPI_Waitall(2 * BATCH, requests, MPI_STATUSES_IGNORE);
  }
}

static double secondsOfChildren(void) {
  struct rusage usage;
  getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: ring replace|batches CALLS\n", stderr);
    return 2;
  }
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  (strcmp(argv[1], "replace") == 0 ? replace : batches)(atol(argv[2]), (rank + ranks - 1) % ranks,
                                                        (rank + 1) % ranks);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  printf("child: %d %f\n", rank, secondsOfChildren());
  return 0;
}

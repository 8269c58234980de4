/* After 150 steps rank 0 waits in MPI_Recv, and rank 1 fails. usage: failing_late HOW */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char* how;

static int is(const char* name) { return strcmp(how, name) == 0; }

static void leaveAtOnce(int number) { _exit(number); }

int main(int argc, char** argv) {
  int rank, value = 0, done = 0;
  how = argv[1];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 150; step++)
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    fclose(fopen("waiting", "w"));
    MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  while (access("waiting", F_OK) != 0) usleep(1000);
  if (is("bad-rank")) MPI_Send(&value, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
  if (is("abort")) MPI_Abort(MPI_COMM_WORLD, 3);
  if (is("fault")) *(volatile int*)(size_t)value = 1;
  if (is("handled")) signal(SIGTERM, leaveAtOnce);
  if (is("term") || is("handled")) raise(SIGTERM);
  if (is("kill")) raise(SIGKILL);
  if (is("deadlock")) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return 0;
}

// Waits in a pause for receives from itself that were posted before it.
#include "expect.h"

enum { kInts = 100 };

static int in[kInts], out[kInts];

static void post(MPI_Request* request) { MPI_Irecv(in, kInts, MPI_INT, 0, 0, WORLD, request); }
static void answer(void) { MPI_Send(out, kInts, MPI_INT, 0, 0, WORLD); }

int main(int argc, char** argv) {
  MPI_Request requests[2];
  MPI_Init(&argc, &argv);

  // The wait is recorded for the first request's sake, and the second's bytes are counted.
  post(&requests[0]), answer();
  MPI_Pcontrol(0);
  post(&requests[1]), answer();
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

  // This request is of an earlier pause, so its wait is counted.
  post(&requests[0]), answer();
  MPI_Pcontrol(1);
  MPI_Pcontrol(0);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Pcontrol(1);
  return MPI_Finalize();
}

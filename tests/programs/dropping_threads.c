// On rank 1, a second thread takes part now and then in what the first does all the time. The argument says
// how:
//   shared    it makes a broadcast and a receive among the first one's barriers and receives
//   cancel    it cancels a receive of the first one's, once, among calls that it drops
//   early     the same in its first calls, which are kept
// A message's size tells its step.
#include <mpi.h>
#include <pthread.h>
#include <string.h>

enum { kSteps = 20000, kSizes = 1000 };

static char buffer[kSizes];
static MPI_Request request;
static int callsBefore;

static void* broadcastAndReceive(void* unused) {
  MPI_Bcast(buffer, 1, MPI_CHAR, 0, MPI_COMM_WORLD);
  MPI_Recv(buffer, kSizes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return unused;
}

static void* cancel(void* unused) {
  for (int i = 0, size; i < callsBefore; i++) MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0, size; i < 300000; i++) MPI_Comm_size(MPI_COMM_WORLD, &size); /* so it drops that too */
  return unused;
}

static void inAnotherThread(void* (*work)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
}

int main(int argc, char** argv) {
  int provided, rank;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int shared = strcmp(argv[1], "shared") == 0;
  callsBefore = strcmp(argv[1], "cancel") == 0 ? 300000 : 0;
  for (int step = 0; step < kSteps; step++) {
    const int special = shared && step % 200 == 0;
    if (!shared && rank == 1 && step == kSteps / 2) {
      MPI_Irecv(buffer, kSizes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
      inAnotherThread(cancel);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
      if (special) MPI_Bcast(buffer, 1, MPI_CHAR, 0, MPI_COMM_WORLD);
      MPI_Send(buffer, step % kSizes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    } else if (special) {
      inAnotherThread(broadcastAndReceive);
    } else {
      MPI_Recv(buffer, kSizes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
  return MPI_Finalize();
}

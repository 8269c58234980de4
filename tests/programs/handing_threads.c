// In a pause, one thread begins the messages of a rank to itself, and the main thread completes them. Then
// the main thread resumes, and goes on alone. A message's size is its number, modulo a prime, so that a wrong
// match shows. The first argument is the number of messages in the pause. With a second, the other thread
// never ends.
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "expect.h"

enum { kBatch = 50, kRecorded = 10 };

static int messages, lingers;
static char out[32], in[kBatch][32];
static MPI_Request requests[2 * kBatch];
static sem_t begun, completed;

static void beginBatch(int first, int count) {
  for (int i = 0; i < count; ++i) {
    MPI_Irecv(in[i], 32, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &requests[2 * i]);
    MPI_Isend(out, 1 + (first + i) % 31, MPI_BYTE, 0, 0, WORLD, &requests[2 * i + 1]);
  }
}

static void* beginAll(void* unused) {
  for (int first = 0; first < messages; first += kBatch) {
    beginBatch(first, kBatch);
    sem_post(&begun);
    sem_wait(&completed);
  }
  while (lingers) pause();
  return unused;
}

int main(int argc, char** argv) {
  int level;
  pthread_t other;
  MPI_Status statuses[2 * kBatch];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  messages = atoi(argv[1]);
  lingers = argc > 2;
  sem_init(&begun, 0, 0);
  sem_init(&completed, 0, 0);
  MPI_Pcontrol(0);
  pthread_create(&other, NULL, beginAll, NULL);
  for (int first = 0; first < messages; first += kBatch) {
    sem_wait(&begun);
    MPI_Waitall(2 * kBatch, requests, statuses);
    sem_post(&completed);
  }
  if (!lingers) pthread_join(other, NULL);
  MPI_Pcontrol(1);
  beginBatch(messages, kRecorded);
  MPI_Waitall(2 * kRecorded, requests, statuses);
  return MPI_Finalize();
}

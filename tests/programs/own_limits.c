/* Starts threads that compute and call MPI, and prints the KiB of address space and of pinned memory that the
 * process then has. usage: own_limits THREADS */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

static pthread_barrier_t all;
static __thread volatile char ownData[2 << 20]; /* as Fortran's threadprivate arrays are */

static void* work(void* unused) {
  for (int round = 0, size; round < 3; round++, usleep(100000)) {
    for (int call = 0; call < 20000; call++) MPI_Comm_size(MPI_COMM_WORLD, &size);
    WORK(0.02);
  }
  ownData[0] = 1;
  pthread_barrier_wait(&all);
  pthread_barrier_wait(&all);
  return unused;
}

int main(int argc, char** argv) {
  const int count = atoi(argv[1]);
  int level;
  pthread_t threads[count];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  pthread_barrier_init(&all, NULL, count + 1);
  for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, work, NULL);
  pthread_barrier_wait(&all);
  char line[200];
  long kib;
  for (FILE* status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);) {
    if (sscanf(line, "VmSize: %ld", &kib) == 1 || sscanf(line, "VmPin: %ld", &kib) == 1) printf("%ld\n", kib);
  }
  pthread_barrier_wait(&all);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  return MPI_Finalize();
}

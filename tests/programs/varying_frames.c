/* Reaches one MPI call by two paths, through a frame of every size, so that the paths' stacks coincide in
 * all possible ways and hold each other's stale return addresses. */
#include <alloca.h>
#include <mpi.h>

static volatile int sink;

__attribute__((noinline)) static void varying(int bytes) {
  volatile char* room = alloca(bytes + 1);
  room[0] = 0;
  MPI_Barrier(MPI_COMM_SELF);
  sink++;
}

__attribute__((noinline)) static void direct(int bytes) {
  varying(bytes);
  sink++;
}

__attribute__((noinline)) static void padded(int bytes) {
  volatile char untouched[200];
  untouched[0] = 0;
  varying(bytes);
  sink += untouched[0];
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int first = 0; first < 512; first += 16) {
    for (int second = 0; second < 512; second += 16) {
      direct(first);
      padded(second);
    }
  }
  return MPI_Finalize();
}

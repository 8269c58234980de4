// Passes messages to itself in a pause, as many as its argument says, and then is killed.
#include <signal.h>

#include "expect.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Pcontrol(0);
  for (int i = 0, out = 0, in = 0; i < atoi(argv[1]); ++i)
    MPI_Sendrecv(&out, 1, MPI_INT, 0, i % 7, &in, 1, MPI_INT, 0, i % 7, WORLD, MPI_STATUS_IGNORE);
  return raise(SIGKILL);
}

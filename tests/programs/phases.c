// Names its phases, which nest, repeat, and are not always balanced.
#include <mpi.h>
#include <mpitap.h>
#include <stdio.h>

int main(int argc, char** argv) {
  char name[32];
  MPI_Init(&argc, &argv);
  mpitap_phase_end();  // there is none to end
  mpitap_phase_begin("solve");
  for (int step = 0; step < 3; step++) {
    snprintf(name, sizeof name, "step %d", step % 2);  // one address, two names
    mpitap_phase_begin(name);
    MPI_Barrier(MPI_COMM_WORLD);
    mpitap_phase_end();
  }
  mpitap_phase_end();
  mpitap_phase_begin("never ended");
  puts("done");
  return MPI_Finalize();
}

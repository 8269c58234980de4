// Asks, as mpi4py does, which optional functions its MPI has. Each of these is in only one of Debian's MPIs.
#include <mpi.h>
#include <stdio.h>

extern void largeSend(void) __asm__("MPI_Send_c") __attribute__((weak));
extern void earlyBarrier(void) __asm__("MPIX_Barrier_init") __attribute__((weak));
#pragma weak MPI_Barrier

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  printf("%d %d\n", largeSend != NULL, earlyBarrier != NULL);
  if (MPI_Barrier != NULL) MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}

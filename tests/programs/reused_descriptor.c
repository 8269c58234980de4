// Each step reads a file again and again, and then keeps another open under the same descriptor.
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

enum { kBytes = 4 << 20 };
static char table[kBytes];

int main(int argc, char** argv) {
  const int made = open("table.dat", O_WRONLY | O_CREAT, 0644);
  if (write(made, table, kBytes) != kBytes) abort();
  close(made);
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 6; ++step) {
    const int input = open("table.dat", O_RDONLY);
    // The sampler looks at least once during the first step's reads, and may miss those of the others.
    for (const double end = cpu_seconds() + (step == 0 ? 0.1 : 0.04); cpu_seconds() < end;) {
      if (pread(input, table, kBytes, 0) != kBytes) abort();
    }
    close(input);
    if (open("energies.dat", O_RDWR | O_CREAT, 0644) != input) abort();
    WORK(0.55) {}  // so long that the sampler expects no more I/O
    close(input);
  }
  return MPI_Finalize();
}

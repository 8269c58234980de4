// Reaches one MPI call in a shared library by two paths.
#include <mpi.h>

int meetInLibrary(void);

static volatile int meetings;

__attribute__((noinline)) static void inner(void) { meetings += meetInLibrary(); }  // @inner

__attribute__((noinline)) static void outer(void) {
  inner();  // @outer
  meetings++;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);  // @init
  outer();                 // @long-way
  inner();                 // @short-way
  MPI_Finalize();
  return 0;
}

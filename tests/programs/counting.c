// Moves a software-defined PAPI counter by known steps, and touches a known number of pages.
#include <mpi.h>
#include <sde_lib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kPages = 5000 };

static long long steps;

static void countInsideMpi(void* in, void* inout, int* count, MPI_Datatype* type) { steps += 7; }

static void touchPages(void) {
  const long page = sysconf(_SC_PAGESIZE);
  char* memory = mmap(NULL, kPages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, kPages * page, MADV_NOHUGEPAGE);
  for (long i = 0; i < kPages; i++) ((volatile char*)memory)[i * page] = 1;
}

int main(int argc, char** argv) {
  MPI_Op op;
  int rank, values[2] = {0};
  papi_sde_register_counter(papi_sde_init("counting"), "steps", PAPI_SDE_RO | PAPI_SDE_DELTA,
                            PAPI_SDE_long_long, &steps);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Op_create(countInsideMpi, 1, &op);
  steps += 1000 * (rank + 1);
  MPI_Reduce_local(&values[0], &values[1], 1, MPI_INT, op);
  steps += 5000000001;
  MPI_Barrier(MPI_COMM_WORLD);
  touchPages();
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}

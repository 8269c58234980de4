/* Counts with PAPI itself, and shuts it down before its last MPI calls. */
#include <mpi.h>
#include <papi.h>
#include <sde_lib.h>
#include <stdio.h>

static long long steps;

int main(int argc, char** argv) {
  int set = PAPI_NULL;
  long long counted = -1;
  MPI_Init(&argc, &argv);
  papi_sde_register_counter(papi_sde_init("own"), "steps", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long,
                            &steps);
  PAPI_library_init(PAPI_VER_CURRENT);
  if (PAPI_create_eventset(&set) || PAPI_add_named_event(set, "sde:::own::steps") || PAPI_start(set))
    return 90;
  for (; steps < 5; steps++) MPI_Barrier(MPI_COMM_WORLD);
  PAPI_stop(set, &counted);
  PAPI_shutdown();
  MPI_Barrier(MPI_COMM_WORLD);
  printf("counted %lld\n", counted);
  return MPI_Finalize();
}

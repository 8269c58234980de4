/* Calls MPI through a library, from two lines. Between them it counts 3000 "instructions" in 1000 "cycles".
 */
#include <mpi.h>
#include <sde_lib.h>

int layered_sum(int value);

static long long instructions, cycles;

int main(int argc, char** argv) {
  papi_handle_t counters = papi_sde_init("layered");
  papi_sde_register_counter(counters, "INSTRUCTIONS", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long,
                            &instructions);
  papi_sde_register_counter(counters, "CYCLES", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long, &cycles);
  MPI_Init(&argc, &argv);
  const int ranks = layered_sum(1);  // @first
  instructions += 3000;
  cycles += 1000;
  layered_sum(ranks);  // @second
  MPI_Finalize();
  return 0;
}

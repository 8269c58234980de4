/* Moves software-defined PAPI counters at known rates. usage: counted_routines long|short
 * Three routines take turns, in long or short visits. Two more events are readings. */
#include <mpi.h>
#include <pthread.h>
#include <sde_lib.h>
#include <string.h>

#include "work.h"

static volatile long long cells, bytes, level, temperature = 55;

/* So many milliseconds on a core, in each of which the counter grows by `rate`. */
#define COUNT(counter, rate, milliseconds)                                                    \
  const long long before = counter;                                                           \
  const double start = cpu_seconds();                                                         \
  for (double done = 0; done < (milliseconds);) {                                             \
    for (volatile int turn = 0; turn < 100000; turn = turn + 1) continue;                     \
    done = 1000 * (cpu_seconds() - start);                                                    \
    counter = before + (long long)((rate) * (done < (milliseconds) ? done : (milliseconds))); \
  }

ROUTINE void dense(double milliseconds) { COUNT(cells, 9000, milliseconds); }
ROUTINE void sparse(double milliseconds) { COUNT(cells, 1000, milliseconds); }
ROUTINE void copy(double milliseconds) { COUNT(bytes, 4000, milliseconds); }

static void* call(void* unused) {
  int size;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return NULL;
}

static void define(const char* name, int mode, volatile long long* counter) {
  papi_sde_register_counter(papi_sde_init("model"), name, PAPI_SDE_RO | mode, PAPI_SDE_long_long,
                            (void*)counter);
}

int main(int argc, char** argv) {
  const int visits = strcmp(argv[1], "long") == 0 ? 3 : 800;
  int provided;
  pthread_t thread;
  define("cells", PAPI_SDE_DELTA, &cells);
  define("bytes", PAPI_SDE_DELTA, &bytes);
  define("level", PAPI_SDE_DELTA, &level);
  define("temperature", PAPI_SDE_INSTANT, &temperature);
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  for (int visit = 0; visit < visits; visit++) {
    level = visit % 2 == 0 ? 70 : 55;
    temperature++;
    dense(640.0 / visits);
    sparse(800.0 / visits);
    copy(560.0 / visits);
    MPI_Barrier(MPI_COMM_SELF);
    if (visit != 2) continue;
    pthread_create(&thread, NULL, call, NULL); /* which starts counters of its own */
    pthread_join(thread, NULL);
  }
  return MPI_Finalize();
}

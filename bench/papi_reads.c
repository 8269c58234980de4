/* Prints the nanoseconds that two bare reads of a PAPI event take. usage: papi_reads EVENT */
#include <papi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  enum { PAIRS = 600000 };
  int set = PAPI_NULL;
  long long value;
  PAPI_library_init(PAPI_VER_CURRENT);
  if (argc != 2 || PAPI_create_eventset(&set) || PAPI_add_named_event(set, argv[1]) || PAPI_start(set)) {
    fputs("papi_reads: name an event that works here\n", stderr);
    return 2;
  }
  long long start = PAPI_get_real_nsec();
  for (int i = 0; i < 2 * PAIRS; i++) PAPI_read(set, &value);
  printf("%.1f\n", (double)(PAPI_get_real_nsec() - start) / PAIRS);
  return 0;
}

#include <mpitap.h>
#include <stdio.h>

int main(void) {
  mpitap_phase_begin("solve");
  puts("solved");
  mpitap_phase_end();
  return 0;
}

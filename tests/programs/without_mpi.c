/* Uses MPI only if a weak symbol says that it is there. With -DSTUBS, it is a library of serial stubs. */
#include <stdio.h>

#ifdef STUBS

int MPI_Initialized(int* flag) {
  *flag = 42;
  return 0;
}

#else

int MPI_Initialized(int* flag) __attribute__((weak));

int main(void) {
  int flag = 0;
  if (MPI_Initialized) MPI_Initialized(&flag);
  printf("initialized %d\n", flag);
  return 3;
}

#endif

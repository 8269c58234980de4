/* Loads and unloads each library that it is given, and calls it. Built with -DLINE=N, it is such a library.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#ifdef LINE
int plugin(void) {
#line LINE
  return MPI_Barrier(MPI_COMM_WORLD) + 1;
}
#else
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int i = 1; i < argc; i++) {
    void* library = dlopen(argv[i], RTLD_NOW);
    int (*plugin)(void) = (int (*)(void))dlsym(library, "plugin");
    plugin(), plugin();
    printf("%p\n", (void*)plugin);
    dlclose(library);
  }
  return MPI_Finalize();
}
#endif

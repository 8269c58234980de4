// Throws through MPI from an error handler, and finalizes in a static destructor.
// Built with -DLIBRARY, the destructor is a shared library's, and so runs after the preloaded library's.
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

void useLibrary();

#ifdef LIBRARY

namespace {

struct Finalizer {
  ~Finalizer() {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
  }
} finalizer;

}  // namespace

void useLibrary() {}

#else

static void refuse(MPI_Comm* /*comm*/, int* /*error*/, ...) { throw std::runtime_error("refused"); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  useLibrary();
  MPI_Errhandler handler{};
  MPI_Comm_create_errhandler(refuse, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  int caught = 0;
  for (int attempt = 0; attempt < 20; ++attempt) {
    try {
      MPI_Send(&caught, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } catch (const std::runtime_error&) {
      ++caught;
    }
  }
  std::printf("caught %d\n", caught);
}

#endif

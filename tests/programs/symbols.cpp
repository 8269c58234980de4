// Calls MPI from a member function, from inlined code, and through a shared library.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

extern "C" int libraryBarrier();

namespace solver {

struct Grid {
  [[gnu::noinline]] static int size(double);
};

int Grid::size(double) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);  // @member
  return size;
}

[[gnu::always_inline]] inline int ownRank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);  // @inlined
  return rank;
}

}  // namespace solver

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = solver::ownRank();  // @inlining
  const bool right = rank < solver::Grid::size(0) && libraryBarrier() == 1;
  MPI_Finalize();
  return right ? 0 : 1;
}

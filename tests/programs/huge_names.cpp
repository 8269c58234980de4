// The full names of these functions have 18 MB, as with expression templates.
#include <mpi.h>

template <class A, class B>
struct Product {};

template <int Depth>
struct Expression {
  using Type = Product<typename Expression<Depth - 1>::Type, typename Expression<Depth - 1>::Type>;
};

template <>
struct Expression<0> {
  using Type = double;
};

template <class Type>
struct Kernel {
  [[gnu::noipa]] static void exchange() { MPI_Barrier(MPI_COMM_WORLD); }
};

int main() {
  MPI_Init(nullptr, nullptr);
  Kernel<Expression<20>::Type>::exchange();
  Kernel<Expression<8>::Type>::exchange();
  return MPI_Finalize();
}

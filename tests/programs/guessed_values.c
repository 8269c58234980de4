// What MPI does not tell a tracer. usage: guessed_values SCENE
#include <mpi.h>
#include <string.h>

static int out[100], in[100];

// The first send is never completed. Both complete at once, and so have one handle.
static void leak(int rank, int copies) {
  MPI_Request request, copy;
  for (int step = 0; step < 20 && rank == 0; step++) {
    MPI_Isend(out, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);  // @leaked
    MPI_Isend(out, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
    copy = request;
    MPI_Wait(copies ? &copy : &request, MPI_STATUS_IGNORE);
  }
  for (int message = 0; message < 40 && rank == 1; message++)
    MPI_Recv(in, 1, MPI_INT, 0, message % 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(argv[1], "reused") == 0 || strcmp(argv[1], "copied") == 0) leak(rank, argv[1][0] == 'c');
#if MPI_VERSION >= 4
  for (int count = 1; count <= 10 && strcmp(argv[1], "roomy") == 0; count++) {
    MPI_Request request;
    MPI_Isendrecv(out, count, MPI_INT, 1 - rank, 0, in, 100, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
#endif
  return MPI_Finalize();
}

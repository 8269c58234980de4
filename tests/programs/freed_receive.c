// Frees a receive that is still active, on two ranks. It takes the first message unseen, so the second
// receive must be matched with the second send.
#include "expect.h"

int main(int argc, char** argv) {
  static char data[2][8];
  MPI_Request request;
  MPI_Init(&argc, &argv);
  beginExpecting(WORLD, 2);
  if (rank == 0) {
    meet();
    MPI_Send(data[0], 1, MPI_CHAR, 1, 0, WORLD);
    MPI_Send(data[1], 2, MPI_CHAR, 1, 0, WORLD);
  } else {
    MPI_Irecv(data[0], 8, MPI_CHAR, 0, 0, WORLD, &request);
    MPI_Request_free(&request);
    meet();
    MPI_Recv(data[1], 8, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}

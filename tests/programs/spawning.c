// One rank spawns two copies of itself, which talk to it and to each other. With an argument, it spawns them
// as two programs.
#include <mpi.h>

static int data[4];

static void spawn(char* self, int asTwoPrograms, MPI_Comm* family) {
  if (asTwoPrograms) {
    MPI_Comm_spawn_multiple(2, (char*[]){self, self}, MPI_ARGVS_NULL, (int[]){1, 1},
                            (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, MPI_COMM_WORLD, family,
                            MPI_ERRCODES_IGNORE);
  } else {
    MPI_Comm_spawn(self, MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, family, MPI_ERRCODES_IGNORE);
  }
}

// Or directly, under an MPI that can spawn but has no ports.
static void talkThroughAPort(int rank) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm line;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  if (rank == 0 && MPI_Open_port(MPI_INFO_NULL, port) != MPI_SUCCESS) port[0] = '\0';
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (port[0] == '\0') {
    MPI_Sendrecv_replace(data, 4, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return;
  }
  (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &line);
  MPI_Sendrecv_replace(data, 4, MPI_INT, 0, 0, 0, 0, line, MPI_STATUS_IGNORE);
  MPI_Comm_disconnect(&line);
}

int main(int argc, char** argv) {
  MPI_Comm family;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_parent(&family);
  if (family == MPI_COMM_NULL) {
    spawn(argv[0], argc > 1, &family);
    MPI_Send(data, 1, MPI_INT, 1, 0, family);
  } else {
    if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 0, family, MPI_STATUS_IGNORE);
    talkThroughAPort(rank);
  }
  MPI_Barrier(family);
  MPI_Comm_disconnect(&family);
  return MPI_Finalize();
}

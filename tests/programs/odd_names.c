/* Names a phase, a file and a communicator as its argument says, and then hangs on that communicator.
 * Its source file has an odd name too. */
#include <mpi.h>
#include <mpitap.h>
#include <stdio.h>
#line 1 "odd \"<b onclick=x>\n\033[31m\377.c"
int main(int argc, char** argv) {
  MPI_Comm named;
  MPI_File file;
  int rank, values[4] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_dup(MPI_COMM_WORLD, &named);
  MPI_Comm_set_name(named, argv[1]);

  mpitap_phase_begin(argv[1]);
  MPI_File_open(named, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, rank * (MPI_Offset)sizeof values, values, 4, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at(file, 0, values, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  mpitap_phase_end();

  puts("ready");
  fflush(stdout);
  MPI_Recv(values, 1, MPI_INT, 1 - rank, 0, named, MPI_STATUS_IGNORE);
  return 0;
}

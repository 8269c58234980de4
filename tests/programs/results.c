/* Makes many calls, and then writes its result. usage: results CALLS RESULT_KIB [FILLER_KIB]
 * A filler is written half way through the calls. With PATIENT set, the result waits for room as that does.
 * Rank 0 writes both into the folder `disk`. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Their sizes vary, so the journal does not pack to nothing. */
static void call(long calls) {
  static char data[256];
  for (unsigned state = 1; calls > 0; calls--) {
    state = state * 1103515245 + 12345;
    MPI_Bcast(data, (int)(state >> 16) % 256, MPI_CHAR, 0, MPI_COMM_SELF);
  }
}

/* With `patience`, it waits so many milliseconds for room, as a program that retries does. */
static int writeFile(const char* name, int kib, int patience) {
  static char block[1024];
  FILE* file = fopen(name, "w");
  if (file == NULL) return 0;
  setvbuf(file, NULL, _IONBF, 0);
  while (kib > 0) {
    if (fwrite(block, sizeof block, 1, file) == 1) {
      kib--;
    } else if (patience-- <= 0 || usleep(1000) != 0) {
      return 0;
    }
  }
  return fclose(file) == 0;
}

int main(int argc, char** argv) {
  int rank, written = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  call(atol(argv[1]) / 2);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0 && argc > 3) written = writeFile("disk/filler", atoi(argv[3]), 60000);
  MPI_Barrier(MPI_COMM_WORLD);
  call(atol(argv[1]) / 2);
  MPI_Finalize();
  const int patience = getenv("PATIENT") != NULL ? 60000 : 0;
  if (rank == 0) puts(written && writeFile("disk/result", atoi(argv[2]), patience) ? "written" : "no room");
  if (patience != 0) usleep(500000); /* so that whoever made room has time to say so */
  return 0;
}

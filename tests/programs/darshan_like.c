/* A layer as Darshan has one. It defines both names of a function, finds the real one by dlsym, and
 * communicates when MPI ends. Like mpiP, it also has a Fortran entry that goes straight to a PMPI_ name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, "P" #name))

static int exchanges, barriers, fortranBarriers;

int MPI_Sendrecv_replace(void* data, int count, MPI_Datatype type, int to, int tag, int from, int inTag,
                         MPI_Comm comm, MPI_Status* status) {
  int size;
  MPI_Type_size(type, &size);
  const int result = REAL(MPI_Sendrecv_replace)(data, count, type, to, tag, from, inTag, comm, status);
  exchanges++;
  return result;
}
__typeof__(MPI_Sendrecv_replace) PMPI_Sendrecv_replace __attribute__((alias("MPI_Sendrecv_replace")));

int MPI_Barrier(MPI_Comm comm) {
  barriers++;
  return PMPI_Barrier(comm);
}

void mpi_barrier_(const MPI_Fint* comm, MPI_Fint* error) {
  *error = PMPI_Barrier(MPI_Comm_f2c(*comm));
  fortranBarriers++;
}

int MPI_Finalize(void) {
  int rank, size, seen = exchanges;
  MPI_Comm own;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) printf("layer saw %d, %d and %d\n", exchanges, barriers, fortranBarriers);
  MPI_Comm_dup(MPI_COMM_WORLD, &own);
  PMPI_Sendrecv_replace(&seen, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0, own,
                        MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &seen, 1, MPI_INT, MPI_SUM, own);
  PMPI_Comm_free(&own);
  const int result = REAL(MPI_Finalize)();
  fflush(stdout);
  return result;
}
__typeof__(MPI_Finalize) PMPI_Finalize __attribute__((alias("MPI_Finalize")));

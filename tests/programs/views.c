// A little of everything that a viewer shows, on two ranks. Its communicator, window, file and a phase are
// all named by its argument. Rank 1 is late for the second message. The ranks meet functions, sites and
// objects in different orders, so each numbers them differently.
#include <mpi.h>
#include <mpitap.h>
#include <pthread.h>
#include <sde_lib.h>
#include <unistd.h>

static int rank;
static long long steps;
static char data[64];

static void* sendFromThread(void* comm) {
  MPI_Send(data, 33, MPI_CHAR, 1, 3, *(MPI_Comm*)comm);
  return NULL;
}

static void onlyInRankOne(void) {
  MPI_Comm alone;
  MPI_Win window;
  MPI_File file;
  void* memory;
  int flag;
  mpitap_phase_begin("prelude");
  MPI_Comm_dup(MPI_COMM_SELF, &alone);
  MPI_Win_allocate(8, 1, MPI_INFO_NULL, alone, &memory, &window);
  MPI_Win_free(&window);
  MPI_File_open(alone, "scratch", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_close(&file);
  for (int poll = 0; poll < 500; poll++) MPI_Iprobe(0, 99, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  mpitap_phase_end();
}

static void exchange(MPI_Comm comm) {
  if (rank == 0) {
    pthread_t thread;
    MPI_Send(data, 11, MPI_CHAR, 1, 1, comm);                     // @first-send
    MPI_Recv(data, 64, MPI_CHAR, 1, 2, comm, MPI_STATUS_IGNORE);  // @waiting
    pthread_create(&thread, NULL, sendFromThread, &comm);
    pthread_join(thread, NULL);
  } else {
    MPI_Recv(data, 64, MPI_CHAR, 0, 1, comm, MPI_STATUS_IGNORE);
    usleep(400000);
    MPI_Send(data, 22, MPI_CHAR, 0, 2, comm);  // @late
    MPI_Recv(data, 64, MPI_CHAR, 0, 3, comm, MPI_STATUS_IGNORE);
  }
}

static void putAndWrite(MPI_Comm comm, const char* name) {
  MPI_Win window;
  MPI_File file;
  void* memory;
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, comm, &memory, &window);
  MPI_Win_set_name(window, name);
  MPI_Win_fence(0, window);
  if (rank == 0) MPI_Put(data, 44, MPI_CHAR, 1, 0, 44, MPI_CHAR, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  if (rank == 1) MPI_File_write_at(file, 100, data, 55, MPI_CHAR, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

int main(int argc, char** argv) {
  MPI_Comm comm;
  int provided;
  papi_sde_register_counter(papi_sde_init("views"), "steps", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long,
                            &steps);
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) onlyInRankOne();
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_name(comm, argv[1]);
  MPI_Barrier(MPI_COMM_WORLD);
  mpitap_phase_begin(argv[1]);
  exchange(comm);  // @exchange
  mpitap_phase_end();
  MPI_Barrier(MPI_COMM_WORLD);
  steps += 5000000001;
  putAndWrite(comm, argv[1]);
  return MPI_Finalize();
}

// Calls MPI from functions that MPI calls, on two ranks. At -O2 each `return MPI_...` is a jump, so the
// return address lies inside MPI.
#include <mpi.h>
#include <stddef.h>

static int answer;

static int copied(MPI_Comm comm, int key, void* state, void* value, void* copy, int* flag) {
  *flag = 0;
  return MPI_Comm_test_inter(comm, &answer);
}

static int deleted(MPI_Comm comm, int key, void* value, void* state) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Sendrecv_replace(&answer, 1, MPI_INT, 1 - rank, 3, 1 - rank, 3, MPI_COMM_WORLD,  // @farewell
                       MPI_STATUS_IGNORE);
  return MPI_SUCCESS;
}

static int deletedByATailCall(MPI_Comm comm, int key, void* value, void* state) {
  return MPI_Barrier(MPI_COMM_WORLD);
}

static void failed(MPI_Comm* comm, int* code, ...) { MPI_Error_class(*code, &answer); }

static void combined(void* in, void* inout, int* count, MPI_Datatype* type) { MPI_Type_size(*type, &answer); }

static int queried(void* state, MPI_Status* status) { return MPI_Status_set_cancelled(status, 0); }
static int freed(void* state) { return MPI_SUCCESS; }
static int cancelled(void* state, int complete) { return MPI_SUCCESS; }

int main(int argc, char** argv) {
  MPI_Comm copy;
  MPI_Errhandler handler;
  MPI_Op op;
  MPI_Request request;
  int key, values[2] = {0};
  MPI_Init(&argc, &argv);

  MPI_Comm_create_keyval(copied, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);

  MPI_Comm_create_errhandler(failed, &handler);
  MPI_Comm_set_errhandler(copy, handler);
  MPI_Send(values, 1, MPI_INT, 99, 0, copy);

  MPI_Op_create(combined, 1, &op);
  MPI_Reduce_local(&values[0], &values[1], 1, MPI_INT, op);

  MPI_Grequest_start(queried, freed, cancelled, NULL, &request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, &(MPI_Status){0});

  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, deletedByATailCall, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, deleted, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  MPI_Finalize();
  return 0;
}

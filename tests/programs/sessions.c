// Uses MPI 4 sessions on two ranks, and never MPI_Init or MPI_COMM_WORLD.
#include "expect.h"

static MPI_Comm fromProcessSet(MPI_Session session, const char* set, const char* name, int* line) {
  MPI_Group group;
  MPI_Comm comm;
  MPI_Group_from_session_pset(session, set, &group);
  *line = __LINE__, MPI_Comm_create_from_group(group, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Comm_set_name(comm, name);
  MPI_Group_free(&group);
  return comm;
}

static void exchange(MPI_Comm comm, int peer, const char* shown) {
  int token = 0;
  EXPECT(MPI_Sendrecv_replace(&token, 1, MPI_INT, peer, 0, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE),
         "send to=%d tag=0 bytes=4 on %s; recv from=%d tag=0 bytes=4 on %s", peer, shown, peer, shown);
  EXPECT(MPI_Comm_free(&comm), "free %s", shown);
}

int main(void) {
  MPI_Session first, second;
  MPI_Group everyone, me, other;
  MPI_Comm bridge;
  int line;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &first);
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &second);
  MPI_Comm comm = fromProcessSet(first, "mpi://WORLD", "first", &line);
  beginExpecting(comm, 2);
  note(line, "MPI_Comm_create_from_group", "create first[0,1]");
  exchange(comm, 1 - rank, "first[0,1]");
  MPI_Session_finalize(&first);

  // The trace goes on while any session does.
  comm = fromProcessSet(second, "mpi://WORLD", "second", &line);
  note(line, "MPI_Comm_create_from_group", "create second[0,1]");
  MPI_Comm_group(comm, &everyone);
  MPI_Group_incl(everyone, 1, &rank, &me);
  MPI_Group_excl(everyone, 1, &rank, &other);
  EXPECT(MPI_Intercomm_create_from_groups(me, 0, other, 0, "bridge", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                          &bridge),
         "create bridge[0|1]");
  MPI_Comm_set_name(bridge, "bridge");
  exchange(bridge, 0, "bridge[0|1]");
  exchange(comm, 1 - rank, "second[0,1]");
  return MPI_Session_finalize(&second);
}

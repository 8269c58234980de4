! The same calls through mpif.h (-DHEADER), the mpi module, or mpi_f08 (-DF08), on two ranks.
! Each line with an MPI call runs once. What follows "!>" is the records that it must leave.
#ifdef F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
program bindings
#if defined(F08)
  use mpi_f08
#elif !defined(HEADER)
  use mpi
#endif
  implicit none
#ifdef HEADER
  include 'mpif.h'
#endif
  HANDLE(MPI_Comm) :: world, copy
  HANDLE(MPI_Request) :: r(2)
  HANDLE(MPI_Datatype) :: triple, types(2)
  HANDLE(MPI_Errhandler) :: handler
  HANDLE(MPI_Win) :: window
  HANDLE(MPI_File) :: file
  integer :: rank, peer, key, which, e, in(16), out(16), counts(2), places(2)
  integer(MPI_ADDRESS_KIND) :: value, zero = 0, bytes = 64
  integer(MPI_OFFSET_KIND) :: offset = 8
  logical :: flag
  double precision :: now

  world = MPI_COMM_WORLD
  out = 1
  counts = 2
  places = [0, 8]
  types = MPI_INTEGER
  call MPI_Init(e)
  call MPI_Comm_rank(world, rank, e)
  peer = 1 - rank
  now = MPI_Wtime()

  call MPI_Irecv(in, 16, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, world, r(1), e)  !> r0 post
  call MPI_Send(out, 2, MPI_INTEGER, peer, 1, world, e)  !> send to=PEER tag=1 bytes=8
  call MPI_Wait(r(1), MPI_STATUS_IGNORE, e)  !> r0 recv from=PEER tag=1 bytes=8

  call MPI_Type_contiguous(3, MPI_INTEGER, triple, e)
  call MPI_Type_commit(triple, e)
  call MPI_Recv_init(in, 5, triple, peer, 2, world, r(1), e)
  call MPI_Startall(1, r, e)  !> r0 post
  call MPI_Issend(out, 2, triple, peer, 2, world, r(2), e)  !> r1 send to=PEER tag=2 bytes=24
  call MPI_Waitall(2, r, MPI_STATUSES_IGNORE, e)  !> r0 recv from=PEER tag=2 bytes=24; r1 sent
  call MPI_Request_free(r(1), e)
  call MPI_Type_free(triple, e)

  call MPI_Isend(out, 1, MPI_INTEGER, peer, 3, world, r(2), e)  !> r0 send to=PEER tag=3 bytes=4
  call MPI_Iprobe(peer, 99, world, flag, MPI_STATUS_IGNORE, e)
  call MPI_Recv(in, 1, MPI_INTEGER, peer, 3, world, MPI_STATUS_IGNORE, e)  !> recv from=PEER tag=3 bytes=4
  call MPI_Waitany(2, r, which, MPI_STATUS_IGNORE, e)  !> r0 sent

  ! The bindings ask for the communicator's size to convert these arrays.
  call MPI_Allgatherv(out, 2, MPI_INTEGER, in, counts, places, MPI_INTEGER, world, e)  !> allgatherv sent=8 received=16
  call MPI_Alltoallw(out, counts, places, types, in, counts, places, types, world, e)  !> alltoallw sent=16 received=16
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 1, MPI_INTEGER, world, e)  !> allgather sent=4 received=4
  call MPI_Ibarrier(world, r(1), e)  !> r0 begin
  call MPI_Wait(r(1), MPI_STATUS_IGNORE, e)  !> r0 barrier

  call MPI_Comm_dup(world, copy, e)  !> create copy[0,1]
  call MPI_Comm_set_name(copy, 'copy   ', e)
  call MPI_Comm_size(copy, which, e)

  ! The bindings implement these without calling the C function of the same name.
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, zero, e)
  call MPI_Comm_set_attr(copy, key, bytes, e)
  call MPI_Comm_get_attr(copy, key, value, flag, e)
  if (.not. flag .or. value /= bytes) error stop 'the attribute changed'
  call MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 4, triple, e)
  call MPI_Comm_get_errhandler(copy, handler, e)
  call MPI_Comm_free(copy, e)  !> free copy[0,1]

  call MPI_Win_create(in, bytes, 4, MPI_INFO_NULL, world, window, e)  !> create window main[0,1]
  call MPI_Win_set_name(window, 'main', e)
  call MPI_Win_fence(0, window, e)  !> fence
  call MPI_Put(out, 2, MPI_INTEGER, peer, zero, 2, MPI_INTEGER, window, e)  !> r0 put target=PEER bytes=8
  call MPI_Win_fence(0, window, e)  !> r0 done; fence
  call MPI_Win_free(window, e)  !> free window main[0,1]

  call MPI_File_open(world, 'main', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, e)  !> open main read_write
  call MPI_File_write_at(file, offset, out, 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)  !> write at=8 bytes=8; moved 8
  call MPI_File_close(file, e)  !> close main
  call MPI_Finalize(e)
end program

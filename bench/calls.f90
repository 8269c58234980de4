! The halo pattern of calls.c, through the Fortran binding. usage: calls halo ITERATIONS
program calls
  use mpi
  implicit none
  character(len=32) :: argument
  character :: out(8), in(256)
  integer :: requests(2), error, i, rounds
  double precision :: start

  call get_command_argument(2, argument)
  read (argument, *) rounds
  out = ' '
  call MPI_Init(error)
  start = MPI_Wtime()
  do i = 1, rounds
    call MPI_Irecv(in, 256, MPI_BYTE, 0, 1, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(out, 8, MPI_BYTE, 0, 1, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  end do
  print '(a, i12, f12.2, i2)', 'calls:', 3*rounds, (MPI_Wtime() - start)*1d9/(3*rounds), 0
  call MPI_Finalize(error)
end program

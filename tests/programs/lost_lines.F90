! Under Open MPI, gfortran 12 gives these calls the first line of their procedure.
module halo
  use MODULE
contains
  subroutine swap(field, n)
    integer :: n, e, rank, size
    real(8) :: field(n)
    call MPI_Barrier(MPI_COMM_WORLD, e) ! @first
    field = field + 1
    call MPI_Barrier(MPI_COMM_WORLD, e) ! @second
    ! call MPI_Barrier(MPI_COMM_WORLD, e)
    CALL MPI_BARRIER (MPI_COMM_SELF, e) ! @third
    if (n > 2) call MPI_Comm_rank(MPI_COMM_WORLD, rank, e) ! @conditional
    do i = 1, n
      field(i) = rank
      call MPI_Comm_size(MPI_COMM_WORLD, size, e) ! @loop
    end do
  end subroutine
end module

program lost_lines
  use halo
  integer :: e
  real(8) :: field(4) = 0
  call MPI_Init(e)
  call swap(field, 4 + command_argument_count())
  call MPI_Finalize(e) ! @finalize
end program

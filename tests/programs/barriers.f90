! Two barriers, on lines of their own.
program barriers
  implicit none
  include 'mpif.h'
  integer :: error
  call MPI_Init(error)
  call MPI_Barrier(MPI_COMM_WORLD, error) ! @first
  call MPI_Barrier(MPI_COMM_WORLD, error) ! @second
  call MPI_Finalize(error)
end program barriers

module halo
  use mpi
contains
  subroutine meet()
    integer :: error
    call MPI_Barrier(MPI_COMM_WORLD, error) ! @module
  end subroutine
end module

program main
  use halo
  integer :: error
  call MPI_Init(error)
  call meet()
  call MPI_Finalize(error)
end program

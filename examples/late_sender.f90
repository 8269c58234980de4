! The flaw: rank 0 writes its checkpoint before it hands out the next tasks, instead of after.
! The workers wait in MPI_Recv meanwhile.
program late_sender
  use mpi_f08
  use iso_c_binding, only: c_int
  implicit none
  interface
    ! Sleeping stands for work, so that the example looks the same on any number of cores.
    subroutine spend(microseconds) bind(c, name="usleep")
      import c_int
      integer(c_int), value :: microseconds
    end subroutine
  end interface
  integer :: rank, ranks, step, worker, task

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  do step = 1, 10
    if (rank == 0) then
      call spend(50000)  ! the checkpoint
      do worker = 1, ranks - 1
        call MPI_Send(step, 1, MPI_INTEGER, worker, 0, MPI_COMM_WORLD)  ! @cause
      end do
    else
      call MPI_Recv(task, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)  ! @wait
      call spend(20000)  ! the task
    end if
    call MPI_Barrier(MPI_COMM_WORLD)
  end do

  if (rank == 0) print '(a)', 'all tasks are done'
  call MPI_Finalize()
end program

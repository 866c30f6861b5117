! A halo exchange on a ring, in a phase of its own, that reads its own counters.
program halo
  use mpi_f08
  use pcntr
  implicit none
  integer, parameter :: rows = 64, columns = 8, steps = 10
  double precision, asynchronous :: grid(rows, 0:columns + 1)
  integer(MPI_ADDRESS_KIND) :: bytes
  integer(PCNTR_COUNTER_KIND) :: issued, completed
  integer :: rank, ranks, left, right, step, unit, code
  type(MPI_Win) :: window

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)

  ! Displacements count whole columns.
  unit = rows*storage_size(grid)/8
  bytes = int(unit, MPI_ADDRESS_KIND)*(columns + 2)
  call MPI_Win_create(grid, bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, window)
  call pcntr_register_window(window)
  call pcntr_start_collect()

  do step = 1, steps
    grid(:, 1:columns) = rank*steps + step
    call pcntr_phase_begin('exchange')
    call MPI_Win_fence(0, window)
    call put_column(1, left, columns + 1)
    call put_column(columns, right, 0)
    call MPI_Win_fence(0, window)
    call pcntr_phase_end()
    if (any(nint(grid(:, 0)) /= left*steps + step)) error stop 'wrong left halo'
    if (any(nint(grid(:, columns + 1)) /= right*steps + step)) error stop 'wrong right halo'
  end do

  call MPIX_Pcntr_get_issued_write(window, issued, code)
  if (code == PCNTR_SUCCESS) call MPIX_Pcntr_get_completed_write(window, completed, code)
  if (code == PCNTR_SUCCESS .and. rank == 0) print '(a, i0, a, i0)', 'issued=', issued, ' completed=', completed
  call MPI_Win_free(window)
  call MPI_Finalize()

contains

  subroutine put_column(from, peer, to)
    integer, intent(in) :: from, peer, to
    call MPI_Put(grid(1, from), rows, MPI_DOUBLE_PRECISION, peer, int(to, MPI_ADDRESS_KIND), rows, &
                 MPI_DOUBLE_PRECISION, window)
  end subroutine
end program

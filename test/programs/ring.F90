! The ring in Fortran, with -DBINDING=77 (mpif.h), 90 (use mpi) or 2008 (use mpi_f08): 1000 puts of 8 bytes, an
! accumulate of 4, a get of 16 and a request-based get of 4.
program ring
#if BINDING == 2008
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
#ifdef WITH_MODULE
  use pcntr
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
#if BINDING == 2008
  type(MPI_Win) :: window
  type(MPI_Request) :: request
#else
  integer :: window, request
#endif
  integer, asynchronous :: memory(16), source(4), sink(8)
  integer(MPI_ADDRESS_KIND), parameter :: bytes = 64, first = 0, second = 4, third = 8
  integer :: rank, ranks, next, put, code
#ifdef WITH_MODULE
  integer(PCNTR_COUNTER_KIND) :: count
  type(pcntr_counters_t) :: counters
#endif

  call MPI_Init(code)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, code)
  next = mod(rank + 1, ranks)
  memory = 0
  source = rank
  call MPI_Win_create(memory, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, code)
  call MPI_Win_fence(0, window, code)
  do put = 1, 1000
    call MPI_Put(source, 2, MPI_INTEGER, next, first, 2, MPI_INTEGER, window, code)
  end do
  call MPI_Accumulate(source, 1, MPI_INTEGER, next, second, 1, MPI_INTEGER, MPI_SUM, window, code)
  call MPI_Win_fence(0, window, code)
  call MPI_Get(sink, 4, MPI_INTEGER, next, third, 4, MPI_INTEGER, window, code)
  call MPI_Win_fence(MPI_MODE_NOSUCCEED, window, code)
  call MPI_Win_lock_all(0, window, code)
  call MPI_Rget(sink, 1, MPI_INTEGER, next, third, 1, MPI_INTEGER, window, request, code)
  call MPI_Wait(request, MPI_STATUS_IGNORE, code)
#ifdef WITH_MODULE
  call MPIX_Pcntr_get_completed_read(window, count, code)
  if (code /= PCNTR_SUCCESS .or. count /= 2) error stop 'the request did not complete its get'
  call MPIX_Pcntr_read(window, PCNTR_LAYER_CALL, counters)
  if (counters%bytes_written /= 8004) error stop 'wrong bytes'
  call pcntr_phase_end(code)
  if (code /= PCNTR_ESTATE) error stop 'no phase was open'
#endif
  call MPI_Win_unlock_all(window, code)
  if (memory(1) /= modulo(rank - 1, ranks)) error stop 'wrong data'
  call MPI_Win_free(window, code)
  call MPI_Finalize(code)
end program

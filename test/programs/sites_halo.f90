! Two lines that put, through the Fortran bindings.
program sites_halo
  use mpi
  implicit none
  integer :: rank, ranks, window, error, step
  integer(kind=MPI_ADDRESS_KIND) :: bytes = 64, at = 0
  integer :: halo(16), edge(4)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  rank = mod(rank + 1, ranks)
  edge = rank
  call MPI_Win_create(halo, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, error)
  call MPI_Win_fence(0, window, error)
  do step = 1, 3
    call MPI_Put(edge, 4, MPI_INTEGER, rank, at, 4, MPI_INTEGER, window, error) ! site: edge
  end do
  call MPI_Put(edge, 1, MPI_INTEGER, rank, at + 8, 1, MPI_INTEGER, window, error) ! site: corner
  call MPI_Win_fence(0, window, error)
  call MPI_Win_free(window, error)
  call MPI_Finalize(error)
end program sites_halo

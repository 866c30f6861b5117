! Rank 1 sends with a tag that rank 0 does not ask for.
program hangs
  use mpi
  implicit none
  integer :: me, error, word
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
  word = 0
  if (me == 0) call MPI_Recv(word, 1, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! site: receive
  if (me == 1) call MPI_Send(word, 1, MPI_INTEGER, 0, 8, MPI_COMM_WORLD, error) ! site: send
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program hangs

! Rank 0 has more of one procedure in a module.
module physics
    implicit none
contains
    subroutine advance(turns)
        integer, intent(in) :: turns
        integer, volatile :: done
        done = 0
        do while (done < turns); done = done + 1; end do ! site: advance
    end subroutine
end module

program own_code
    use mpi
    use physics
    implicit none
    integer :: rank, step, error
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    do step = 1, 30
        call advance(merge(20000000, 1000000, rank == 0))
        call MPI_Barrier(MPI_COMM_WORLD, error)
    end do
    call MPI_Finalize(error)
end program

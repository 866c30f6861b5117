/* mpi_named_phases NAME...: a phase of each name, in which each rank puts 10 longs to the next. */
#include <mpi.h>
#include <shmemx/pcntr_collect.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long *memory, value = rank;
    MPI_Win win;
    MPI_Win_allocate(10 * sizeof value, sizeof value, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    MPI_Win_fence(0, win);
    for (int name = 1; name < argc; name++) {
        pcntr_phase_begin(argv[name]);
        for (int put = 0; put < 10; put++)
            MPI_Put(&value, 1, MPI_LONG, (rank + 1) % ranks, put, 1, MPI_LONG, win); /* the put */
        MPI_Win_fence(0, win);
        pcntr_phase_end();
    }
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}

/* shmem_with_mpi explicit|implicit: 3 puts in OpenSHMEM and 20 in MPI, which the program or OpenSHMEM starts. */
#include <mpi.h>
#include <shmem.h>

#include "check.h"

static long remote;

static void put_in_mpi(int next)
{
    long *memory;
    MPI_Win window;
    MPI_Win_allocate(sizeof(long), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    for (int put = 0; put < 20; put++)
        MPI_Put(&remote, 1, MPI_LONG, next, 0, 1, MPI_LONG, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    int finalized;
    if (is(argv[1], "explicit"))
        MPI_Init(&argc, &argv);
    shmem_init();
    int next = (shmem_my_pe() + 1) % shmem_n_pes();
    for (int put = 0; put < 3; put++)
        shmem_long_p(&remote, put, next);
    put_in_mpi(next);
    shmem_finalize();
    MPI_Finalized(&finalized);
    if (is(argv[1], "explicit") && !finalized)
        MPI_Finalize();
    return 0;
}

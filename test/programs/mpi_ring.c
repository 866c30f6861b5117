/* mpi_ring PUTS: each rank puts PUTS longs to the next and gets one from it. It knows nothing of pcntr. */
#include <mpi.h>

#include "check.h"

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long *memory, value = rank, fetched;
    MPI_Win window;
    MPI_Win_allocate(2 * sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);

    MPI_Win_fence(0, window);
    for (long put = number(argv[1]); put > 0; put--)
        MPI_Put(&value, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, window);
    MPI_Get(&fetched, 1, MPI_LONG, (rank + 1) % size, 1, 1, MPI_LONG, window);
    MPI_Win_fence(0, window);

    CHECK_EQUAL(memory[0], (rank + size - 1) % size);
    if (rank == 0)
        print_line("ring done");
    MPI_Win_free(&window);
    MPI_Finalize();
    return argc > 2 ? (int)number(argv[2]) : 0;
}

/* Every rank puts and reads the clock in a loop for a second. Rank 0 prints the percentage of that time lost in gaps,
 * which resolves a cost far smaller than the noise in a program's run time. */
#include <mpi.h>
#include <stdio.h>

/* A longer gap is the machine's doing, and would swamp the rest. */
#define SHORTEST_GAP 2e-6
#define LONGEST_GAP 1e-3

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank;
    long *memory, value = 1;
    MPI_Win window;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    double start = MPI_Wtime(), last = start, lost = 0;
    while (last - start < 1) {
        MPI_Put(&value, 1, MPI_LONG, rank, 0, 1, MPI_LONG, window);
        double now = MPI_Wtime();
        if (now - last > SHORTEST_GAP && now - last < LONGEST_GAP)
            lost += now - last;
        last = now;
    }
    MPI_Win_fence(0, window);
    if (rank == 0)
        printf("lost %f\n", 100 * lost / (last - start));
    MPI_Win_free(&window);
    return MPI_Finalize();
}

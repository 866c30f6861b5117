/* Every rank puts and reads the clock in a loop for a second, first on its own and then in step with the others. Rank 0
 * prints the percentage of that time lost in gaps, which resolves a cost far smaller than the noise in a run time. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

/* A longer gap is the machine's doing, or another job's turn. */
#define SHORTEST_GAP 3e-6
#define LONGEST_GAP 1e-3

static double percent_lost(MPI_Win window, int rank, bool in_step)
{
    static const long value = 1;
    MPI_Win_fence(0, window);
    double last = MPI_Wtime(), ran = 0, lost = 0;
    for (int done = 0; !done;) {
        MPI_Put(&value, 1, MPI_LONG, rank, 0, 1, MPI_LONG, window);
        done = ran >= 1;
        if (in_step)
            MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        double now = MPI_Wtime(), gap = now - last < LONGEST_GAP ? now - last : 0;
        ran += gap;
        lost += gap > SHORTEST_GAP ? gap : 0;
        last = now;
    }
    MPI_Win_fence(0, window);
    return 100 * lost / ran;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank;
    long *memory;
    MPI_Win window;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    double alone = percent_lost(window, rank, false), in_step = percent_lost(window, rank, true);
    if (rank == 0)
        printf("alone %f\nin_step %f\n", alone, in_step);
    MPI_Win_free(&window);
    return MPI_Finalize();
}

/* A profiling library of the usual kind, which prints how many puts it saw. */
#include <mpi.h>
#include <stdio.h>

static long puts_seen;

int MPI_Put(const void *origin, int count, MPI_Datatype type, int rank, MPI_Aint place, int target_count,
            MPI_Datatype target_type, MPI_Win window)
{
    puts_seen++;
    return PMPI_Put(origin, count, type, rank, place, target_count, target_type, window);
}

int MPI_Finalize(void)
{
    fprintf(stderr, "the other tool saw %ld puts\n", puts_seen);
    return PMPI_Finalize();
}

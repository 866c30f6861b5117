/* Small collectives of rank 0 alone, so that no time is spent waiting. */
#include "rounds_mpi.h"

static double in, out;

static void barrier(long calls, __attribute__((unused)) int thread)
{
    while (calls-- > 0)
        MPI_Barrier(MPI_COMM_SELF);
}

static void allreduce(long calls, __attribute__((unused)) int thread)
{
    while (calls-- > 0)
        MPI_Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
}

static void with_root(long calls, __attribute__((unused)) int thread)
{
    while (calls-- > 0) {
        MPI_Bcast(&in, 1, MPI_DOUBLE, 0, MPI_COMM_SELF);
        MPI_Reduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_SELF);
        MPI_Gather(&in, 1, MPI_DOUBLE, &out, 1, MPI_DOUBLE, 0, MPI_COMM_SELF);
    }
}

static void all_to_all(long calls, __attribute__((unused)) int thread)
{
    for (int one = 1, start = 0; calls-- > 0;) {
        MPI_Allgather(&in, 1, MPI_DOUBLE, &out, 1, MPI_DOUBLE, MPI_COMM_SELF);
        MPI_Alltoall(&in, 1, MPI_DOUBLE, &out, 1, MPI_DOUBLE, MPI_COMM_SELF);
        MPI_Alltoallv(&in, &one, &start, MPI_DOUBLE, &out, &one, &start, MPI_DOUBLE, MPI_COMM_SELF);
    }
}

static void iallreduce(long calls, __attribute__((unused)) int thread)
{
    for (MPI_Request request; calls-- > 0;) {
        MPI_Iallreduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void duplicate(long calls, __attribute__((unused)) int thread)
{
    for (MPI_Comm copy; calls-- > 0;) {
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
        MPI_Comm_free(&copy);
    }
}

const struct loop collective_rounds[] = {{"barrier", barrier},
                                         {"allreduce", allreduce},
                                         {"rooted", with_root},
                                         {"alltoall", all_to_all},
                                         {"iallreduce", iallreduce},
                                         {"dup", duplicate},
                                         {0}};

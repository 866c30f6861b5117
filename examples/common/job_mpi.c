#include "job_mpi.h"

#include <string.h>

const char job_api[] = "mpi";

static int rank, ranks;

bool job_start(bool threaded)
{
    int required = threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided;
    if (ranks)
        return true;
    MPI_Init_thread(NULL, NULL, required, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return provided >= required;
}

void job_end(void)
{
    MPI_Finalize();
}

int job_pe(void)
{
    return rank;
}

int job_pes(void)
{
    return ranks;
}

void job_barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

long long job_reduce(enum job_operation operation, long long value)
{
    MPI_Op operations[] = {[JOB_SUM] = MPI_SUM, [JOB_MIN] = MPI_MIN, [JOB_MAX] = MPI_MAX};
    long long result;
    MPI_Allreduce(&value, &result, 1, MPI_LONG_LONG, operations[operation], MPI_COMM_WORLD);
    return result;
}

void *job_window(size_t bytes, MPI_Win *window)
{
    void *memory;
    /* Whole cache lines: MPICH 4.0 misplaces the windows of one host unless their sizes are multiples of 16. */
    MPI_Win_allocate((MPI_Aint)((bytes + 63) / 64 * 64), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, window);
    if (bytes)
        memset(memory, 0, bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    return memory;
}

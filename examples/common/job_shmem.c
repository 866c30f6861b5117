#include "job_shmem.h"

const char job_api[] = "shmem";

bool job_start(bool threaded)
{
    static bool started;
    int provided = SHMEM_THREAD_SINGLE;
    if (started)
        return true;
    started = true;
    if (threaded)
        shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    else
        shmem_init();
    return !threaded || provided == SHMEM_THREAD_MULTIPLE;
}

void job_end(void)
{
    shmem_finalize();
}

int job_pe(void)
{
    return shmem_my_pe();
}

int job_pes(void)
{
    return shmem_n_pes();
}

void job_barrier(void)
{
    shmem_barrier_all();
}

#if HAVE_OPENSHMEM_1_5
#define REDUCE(name) shmem_longlong_##name##_reduce(SHMEM_TEAM_WORLD, &result, &source, 1)
#else
static long long work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1];
static long sync_words[SHMEM_REDUCE_SYNC_SIZE];
#define REDUCE(name) shmem_longlong_##name##_to_all(&result, &source, 1, 0, 0, shmem_n_pes(), work, sync_words)
#endif

long long job_reduce(enum job_operation operation, long long value)
{
    static long long source, result;
#if !HAVE_OPENSHMEM_1_5
    for (int i = 0; i < SHMEM_REDUCE_SYNC_SIZE; i++)
        sync_words[i] = SHMEM_SYNC_VALUE;
#endif
    source = value;
    shmem_barrier_all();
    if (operation == JOB_SUM)
        REDUCE(sum);
    else if (operation == JOB_MIN)
        REDUCE(min);
    else
        REDUCE(max);
    shmem_barrier_all();
    return result;
}

void *job_symmetric(size_t count, size_t size)
{
    void *memory = shmem_calloc(count, size);
    if (!memory)
        job_refuse("the symmetric heap has no room for %zu bytes; raise SHMEM_SYMMETRIC_SIZE "
                   "(SHMEM_SYMMETRIC_HEAP_SIZE on Open MPI)",
                   count * size);
    /* Open MPI's shmem_calloc can still be clearing one PE's memory when it returns on another. */
    shmem_barrier_all();
    return memory;
}

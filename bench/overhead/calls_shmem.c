/* calls_shmem CASES CALLS THREADS: PE 0 makes 8-byte calls on PE 1, which sleeps. Each thread has a context. */
#include <shmem.h>
#include <stdlib.h>
#include <unistd.h>

#include "loops.h"

static shmem_ctx_t contexts[MOST_THREADS];
static long local[MOST_THREADS][16];
static long (*remote)[16];

static void put(long calls, int thread)
{
    if (contexts[thread] == SHMEM_CTX_DEFAULT)
        while (calls-- > 0)
            shmem_putmem_nbi(remote[thread], local[thread], sizeof(long), 1);
    while (calls-- > 0)
        shmem_ctx_putmem_nbi(contexts[thread], remote[thread], local[thread], sizeof(long), 1);
    shmem_ctx_quiet(contexts[thread]);
}

static void get(long calls, int thread)
{
    while (calls-- > 0)
        shmem_ctx_getmem(contexts[thread], local[thread], remote[thread], sizeof(long), 1);
}

static void atomic(long calls, int thread)
{
    while (calls-- > 0)
        shmem_ctx_long_atomic_fetch_add(contexts[thread], remote[thread], 1, 1);
}

static void put_and_quiet(long calls, int thread)
{
    while (calls-- > 0) {
        shmem_ctx_putmem_nbi(contexts[thread], remote[thread], local[thread], sizeof(long), 1);
        shmem_ctx_quiet(contexts[thread]);
    }
}

static void empty_quiet(long calls, int thread)
{
    while (calls-- > 0)
        shmem_ctx_quiet(contexts[thread]);
}

int main(int argc, char **argv)
{
    static const struct loop loops[] = {
        {"put", put}, {"get", get}, {"atomic", atomic}, {"put+flush", put_and_quiet}, {"flush", empty_quiet}, {0}};
    int threads = (int)strtol(argv[argc - 1], NULL, 10), provided;
    shmem_init_thread(threads > 1 ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE, &provided);
    remote = shmem_calloc(MOST_THREADS + 1, sizeof *remote);
    long *done = remote[MOST_THREADS];
    contexts[0] = SHMEM_CTX_DEFAULT;
    for (int thread = 0; threads > 1 && thread < threads; thread++)
        if (shmem_ctx_create(0, &contexts[thread]) != 0)
            abort();
    /* A context connects at its first use, which needs the target to be in the library. */
    for (int thread = 0; shmem_my_pe() == 0 && thread < threads; thread++)
        put(1, thread);
    shmem_barrier_all();
    if (shmem_my_pe() == 0) {
        time_loops(loops, argv[1], strtol(argv[2], NULL, 10), threads);
        print_peak_memory();
        shmem_long_p(done, 1, 1);
        shmem_quiet();
    }
    while (shmem_my_pe() == 1 && !shmem_long_test(done, SHMEM_CMP_EQ, 1))
        usleep(20000);
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}

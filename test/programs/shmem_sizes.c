/* Collectives, strided calls and batches with known sizes; for 2 PEs. */
#include <shmem.h>

int main(void)
{
    static long local[1024];
    shmem_init();
    int other = 1 - shmem_my_pe();
    long *in = shmem_calloc(1024, sizeof *in), *out = shmem_calloc(1024, sizeof *out);
    long *work = shmem_calloc(SHMEM_REDUCE_MIN_WRKDATA_SIZE + 8, sizeof *work);
    long *words = shmem_malloc(SHMEM_SYNC_SIZE * sizeof *words);
    for (int at = 0; at < SHMEM_SYNC_SIZE; at++)
        words[at] = SHMEM_SYNC_VALUE;
    shmem_sync_all();
    shmem_broadcast32(in, out, 5, 1, 0, 0, 2, words);
    shmem_sync_all();
    shmem_long_sum_to_all(in, out, 3, 0, 0, 2, work, words);
    shmem_sync_all();
    shmem_alltoall64(in, out, 10, 0, 0, 2, words);
    shmem_sync_all();

    shmem_long_iput(in, local, 4, 1, 100, other);
    shmem_long_iget(local, out, 1, 1, 100, other);

    /* These barriers have nothing to do with the puts after them. */
    for (int round = 0; round < 30; round++)
        shmem_barrier_all();
    for (int round = 0; round < 300; round++) {
        for (int at = 0; at < 200; at++)
            shmem_long_p(in + at, at, other);
        shmem_fence();
        shmem_int_p((int *)out, round, other);
        shmem_quiet();
    }
    for (int at = 0; at < 5000; at++)
        local[0] += shmem_long_g(out + 1, other);
    shmem_finalize();
    return 0;
}

/* A bucket sort on OpenSHMEM that sends one key at a time. keys.patch makes it send a bucket at a time.
 * The keys are the numbers from 0 to total - 1, shuffled over the PEs. Bucket b belongs to PE b % pes. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BUCKETS_PER_PE = 4, WIDTH = 1 << 16, KEYS_PER_PE = BUCKETS_PER_PE * WIDTH };

static int me, pes, buckets;
static int (*outbox)[WIDTH], *packed; /* this PE's keys, by bucket */
static int (*inbox)[WIDTH], *filled;  /* the buckets that this PE owns */

static void make_keys(int round)
{
    memset(packed, 0, buckets * sizeof *packed);
    for (long i = me; i < (long)pes * KEYS_PER_PE; i += pes) {
        int key = (int)((i * 2654435761 + round) % ((long)pes * KEYS_PER_PE));
        outbox[key / WIDTH][packed[key / WIDTH]++] = key;
    }
}

static void exchange(void)
{
    for (int i = 0; i < buckets; i++) {
        int b = (me + 1 + i) % buckets, owner = b % pes;
        int *room = inbox[b / pes] + shmem_int_atomic_fetch_add(&filled[b / pes], packed[b], owner);
        for (int k = 0; k < packed[b]; k++)
            shmem_int_p(&room[k], outbox[b][k], owner);
    }
    shmem_barrier_all();
}

/* A counting sort. Each number in the bucket's range must have arrived exactly once. */
static void sort_bucket(int b)
{
    static int count[WIDTH];
    memset(count, 0, sizeof count);
    for (int k = 0; k < filled[b / pes]; k++)
        count[inbox[b / pes][k] % WIDTH] += inbox[b / pes][k] / WIDTH == b;
    for (int k = 0; k < WIDTH; k++) {
        if (count[k] != 1) {
            fprintf(stderr, "key %d arrived %d times\n", b * WIDTH + k, count[k]);
            shmem_global_exit(1);
        }
        inbox[b / pes][k] = b * WIDTH + k;
    }
    filled[b / pes] = 0;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    int rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 300;
    shmem_init();
    me = shmem_my_pe(), pes = shmem_n_pes(), buckets = BUCKETS_PER_PE * pes;
    outbox = calloc(buckets, sizeof *outbox), packed = calloc(buckets, sizeof *packed);
    inbox = shmem_calloc(BUCKETS_PER_PE, sizeof *inbox), filled = shmem_calloc(BUCKETS_PER_PE, sizeof *filled);
    if (!outbox || !packed || !inbox || !filled)
        shmem_global_exit(2);
    shmem_barrier_all(); /* Open MPI's shmem_calloc can return before the other PEs have zeroed their memory. */

    double start = now();
    for (int round = 0; round < rounds; round++) {
        make_keys(round);
        exchange();
        for (int b = me; b < buckets; b += pes)
            sort_bucket(b);
        shmem_barrier_all();
    }
    if (me == 0)
        printf("sorted %d keys %d times, correctly, in %.3f s\n", pes * KEYS_PER_PE, rounds, now() - start);
    shmem_finalize();
    return 0;
}

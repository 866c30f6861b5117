/* A bucket sort on MPI that sends one key at a time. keys_mpi.patch makes it send a bucket at a time.
 * The keys are the numbers from 0 to total - 1, shuffled over the PEs. Bucket b belongs to PE b % pes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS_PER_PE = 4, WIDTH = 1 << 16, KEYS_PER_PE = BUCKETS_PER_PE * WIDTH };

static int me, pes, buckets;
static MPI_Win inbox_window, filled_window;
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

/* Makes every rank's puts and stores visible to all. */
static void synchronize(void)
{
    MPI_Win_flush_all(inbox_window);
    MPI_Win_sync(inbox_window), MPI_Win_sync(filled_window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(inbox_window), MPI_Win_sync(filled_window);
}

static void exchange(void)
{
    for (int i = 0; i < buckets; i++) {
        int b = (me + 1 + i) % buckets, owner = b % pes, room;
        MPI_Fetch_and_op(&packed[b], &room, MPI_INT, owner, b / pes, MPI_SUM, filled_window);
        MPI_Win_flush(owner, filled_window);
        room += b / pes * WIDTH;
        for (int k = 0; k < packed[b]; k++)
            MPI_Put(&outbox[b][k], 1, MPI_INT, owner, room + k, 1, MPI_INT, inbox_window);
    }
    synchronize();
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
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
        inbox[b / pes][k] = b * WIDTH + k;
    }
    filled[b / pes] = 0;
}

int main(int argc, char **argv)
{
    int rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 300;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    buckets = BUCKETS_PER_PE * pes;
    outbox = calloc(buckets, sizeof *outbox), packed = calloc(buckets, sizeof *packed);
    if (!outbox || !packed) {
        perror("calloc");
        return 2;
    }
    MPI_Win_allocate(KEYS_PER_PE * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &inbox, &inbox_window);
    MPI_Win_allocate(BUCKETS_PER_PE * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &filled, &filled_window);
    MPI_Win_lock_all(0, inbox_window), MPI_Win_lock_all(0, filled_window);
    memset(filled, 0, BUCKETS_PER_PE * sizeof(int));
    synchronize();

    double start = MPI_Wtime();
    for (int round = 0; round < rounds; round++) {
        make_keys(round);
        exchange();
        for (int b = me; b < buckets; b += pes)
            sort_bucket(b);
        synchronize();
    }
    if (me == 0)
        printf("sorted %d keys %d times, correctly, in %.3f s\n", pes * KEYS_PER_PE, rounds, MPI_Wtime() - start);
    MPI_Win_unlock_all(inbox_window), MPI_Win_unlock_all(filled_window);
    MPI_Win_free(&inbox_window), MPI_Win_free(&filled_window);
    MPI_Finalize();
    return 0;
}

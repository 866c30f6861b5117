/* mpi_busy_flushes SEED: random transfers and flushes from a few busy sites, with long runs of empty flushes. After
 * each call it checks the counters against a model. For 2 ranks, of which only the first calls. */
#include <pthread.h>
#include <shmemx/mpi_pcntr.h>

#include "counters.h"

enum { WINDOWS = 2, RANKS = 2, STRETCHES = 200, STRETCH = 300 };
enum step { PUT, GET, FLUSH, FLUSH_LOCAL, FLUSH_ALL, FLUSH_LOCAL_ALL, STEPS };

static MPI_Win windows[WINDOWS];
static struct pending {
    long writes, reads, undelivered;
} model[WINDOWS][RANKS];

static pcntr_counters_t read_counters(MPI_Win window)
{
    pcntr_counters_t counters;
    CHECK_EQUAL(MPIX_Pcntr_read(window, PCNTR_LAYER_CALL, &counters), PCNTR_SUCCESS);
    return counters;
}

static void call(enum step step, MPI_Win window, int rank)
{
    static long out, in;
    if (step == PUT)
        MPI_Put(&out, 1, MPI_LONG, rank, 0, 1, MPI_LONG, window);
    else if (step == GET)
        MPI_Get(&in, 1, MPI_LONG, rank, 1, 1, MPI_LONG, window);
    else if (step == FLUSH)
        MPI_Win_flush(rank, window);
    else if (step == FLUSH_LOCAL)
        MPI_Win_flush_local(rank, window);
    else if (step == FLUSH_ALL)
        MPI_Win_flush_all(window);
    else
        MPI_Win_flush_local_all(window);
}

static void take(enum step step, int window, int rank)
{
    struct pending *pending = model[window];
    call(step, windows[window], rank);
    pending[rank].writes += step == PUT;
    pending[rank].undelivered += step == PUT;
    pending[rank].reads += step == GET;
    for (int at = 0; at < RANKS && step >= FLUSH; at++)
        if (at == rank || step >= FLUSH_ALL)
            pending[at] =
                (struct pending){.undelivered = step == FLUSH || step == FLUSH_ALL ? 0 : pending[at].undelivered};
    EXPECT_PENDING(windows[window], pending[0].writes + pending[1].writes, pending[0].reads + pending[1].reads,
                   pending[0].undelivered + pending[1].undelivered);
}

static void *put_and_exit(void *unused)
{
    take(PUT, 0, 1);
    return unused;
}

static void play_stretch(void)
{
    long windows_used = 1 + random() % WINDOWS, calls_per_transfer = random() % 2 ? 2 : 10 * STRETCH;
    long only_local = random() % 2;
    for (int at = 0; at < STRETCH; at++) {
        long step = random() % calls_per_transfer ? FLUSH + (random() % 4 | only_local) : random() % FLUSH;
        take((enum step)step, (int)(random() % windows_used), (int)(random() % RANKS));
    }
    if (random() % 10 == 0) {
        pthread_t other;
        CHECK_EQUAL(pthread_create(&other, NULL, put_and_exit, NULL), 0);
        pthread_join(other, NULL);
    }
}

int main(int argc, char **argv)
{
    int me, level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    srandom((unsigned)number(argv[1]));
    for (int at = 0; at < WINDOWS; at++) {
        long *memory;
        MPI_Win_allocate_shared(2 * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &windows[at]);
        MPI_Win_lock_all(0, windows[at]);
    }
    for (int stretch = 0; me == 0 && stretch < STRETCHES; stretch++)
        play_stretch();
    for (int at = 0; at < WINDOWS; at++) {
        MPI_Win_unlock_all(windows[at]);
        MPI_Win_free(&windows[at]);
    }
    return MPI_Finalize();
}

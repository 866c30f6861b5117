/* mpi_busy_epochs SEED [multiple]: random epochs from a few busy sites, on windows that change and of which one returns
 * its errors. It checks the counters around each call that ends one. For 1 rank. */
#include <shmemx/mpi_pcntr.h>

#include "counters.h"

enum { WINDOWS = 3, EPOCHS = 12000, MOST_PUTS = 3 };
enum form { FENCE, POST, SHARED_LOCK, EXCLUSIVE_LOCK, FORMS };

static MPI_Win windows[WINDOWS];
static MPI_Group self;
static int me;
static long undelivered[WINDOWS]; /* MPI_Win_complete says nothing of the target */

static pcntr_counters_t read_counters(MPI_Win window)
{
    pcntr_counters_t counters;
    CHECK_EQUAL(MPIX_Pcntr_read(window, PCNTR_LAYER_CALL, &counters), PCNTR_SUCCESS);
    return counters;
}

static void transfer(int at)
{
    static long out, in;
    long puts = random() % (MOST_PUTS + 1), gets = random() % 2;
    for (long put = 0; put < puts; put++)
        MPI_Put(&out, 1, MPI_LONG, me, put, 1, MPI_LONG, windows[at]);
    if (gets)
        MPI_Get(&in, 1, MPI_LONG, me, MOST_PUTS, 1, MPI_LONG, windows[at]);
    undelivered[at] += puts;
    EXPECT_PENDING(windows[at], puts, gets, undelivered[at]);
}

static void play(enum form form, int at)
{
    MPI_Win window = windows[at];
    if (form == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
        undelivered[at] = 0;
        transfer(at);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    } else if (form == POST) {
        MPI_Win_post(self, 0, window);
        MPI_Win_start(self, 0, window);
        transfer(at);
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    } else {
        MPI_Win_lock(form == SHARED_LOCK ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, me, 0, window);
        transfer(at);
        MPI_Win_flush_local(me, window);
        EXPECT_PENDING(window, 0, 0, undelivered[at]);
        transfer(at);
        MPI_Win_unlock(me, window);
    }
    if (form != POST)
        undelivered[at] = 0;
    EXPECT_PENDING(window, 0, 0, undelivered[at]);
}

int main(int argc, char **argv)
{
    int provided, window = 0;
    long *memory;
    MPI_Init_thread(&argc, &argv, argc > 2 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    srandom((unsigned)number(argv[1]));
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_group(MPI_COMM_WORLD, &self);
    for (int at = 0; at < WINDOWS; at++)
        MPI_Win_allocate((MOST_PUTS + 1) * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                         &windows[at]);
    MPI_Win_set_errhandler(windows[0], MPI_ERRORS_RETURN);
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        if (random() % 50 == 0)
            window = (int)(random() % WINDOWS);
        play((enum form)(random() % FORMS), window);
    }
    for (int at = 0; at < WINDOWS; at++)
        MPI_Win_free(&windows[at]);
    return MPI_Finalize();
}

/* Rank 0 makes 8-byte calls on rank 1. Its threads share one window. */
#include "rounds_mpi.h"

enum { WORK_PER_SWEEP = 100 };

static long local[MOST_THREADS][16];

static void put(long calls, int thread)
{
    while (calls-- > 0)
        MPI_Put(local[thread], 1, MPI_LONG, 1, 16 * thread, 1, MPI_LONG, windows[0]);
}

static void get(long calls, int thread)
{
    while (calls-- > 0)
        MPI_Get(local[thread], 1, MPI_LONG, 1, 16 * thread, 1, MPI_LONG, windows[0]);
}

static void atomic(long calls, int thread)
{
    while (calls-- > 0)
        MPI_Fetch_and_op(local[thread], local[thread] + 1, MPI_LONG, 1, 16 * thread, MPI_SUM, windows[0]);
}

static void put_and_flush(long calls, int thread)
{
    while (calls-- > 0) {
        MPI_Put(local[thread], 1, MPI_LONG, 1, 16 * thread, 1, MPI_LONG, windows[0]);
        MPI_Win_flush(1, windows[0]);
    }
}

static void atomic_and_flush(long calls, int thread)
{
    while (calls-- > 0) {
        MPI_Fetch_and_op(local[thread], local[thread] + 1, MPI_LONG, 1, 16 * thread, MPI_SUM, windows[0]);
        MPI_Win_flush_local(1, windows[0]);
    }
}

static void empty_flush(long calls, __attribute__((unused)) int thread)
{
    while (calls-- > 0)
        MPI_Win_flush_local_all(windows[0]);
}

/* As Global Arrays does when it waits for its operations: it flushes every window, whether it has used it or not. */
static void sweep(long calls, int thread)
{
    for (; calls > 0; calls -= SWEPT_WINDOWS) {
        for (int at = 0; at < SWEPT_WINDOWS; at++)
            MPI_Win_flush_local_all(windows[at]);
        for (int turn = 0; turn < WORK_PER_SWEEP; turn++)
            local[thread][0] = local[thread][0] / 2 + turn;
    }
}

static void put_in_turn(long calls, int thread)
{
    for (int at = 0; calls-- > 0; at = at + 1 < MANY_WINDOWS ? at + 1 : 0)
        MPI_Put(local[thread], 1, MPI_LONG, 1, 16 * thread, 1, MPI_LONG, windows[at]);
}

static void strided_put(long calls, int thread)
{
    MPI_Datatype column;
    MPI_Type_vector(2, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    while (calls-- > 0)
        MPI_Put(local[thread], 1, column, 1, 16 * thread, 1, column, windows[0]);
    MPI_Win_flush(1, windows[0]);
    MPI_Type_free(&column);
}

static void get_with_request(long calls, int thread)
{
    for (MPI_Request request; calls-- > 0;) {
        MPI_Rget(local[thread], 1, MPI_LONG, 1, 16 * thread, 1, MPI_LONG, windows[0], &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    }
}

static void locked_put(long calls, int thread)
{
    while (calls-- > 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, own_window);
        MPI_Put(local[thread], 1, MPI_LONG, 0, 0, 1, MPI_LONG, own_window);
        MPI_Win_unlock(0, own_window);
    }
}

static void fenced_put(long calls, int thread)
{
    MPI_Win_fence(0, own_window);
    while (calls-- > 0) {
        MPI_Put(local[thread], 1, MPI_LONG, 0, 0, 1, MPI_LONG, own_window);
        MPI_Win_fence(0, own_window);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, own_window);
}

static void exposed_put(long calls, int thread)
{
    MPI_Group own;
    MPI_Win_get_group(own_window, &own);
    while (calls-- > 0) {
        MPI_Win_post(own, 0, own_window);
        MPI_Win_start(own, 0, own_window);
        MPI_Put(local[thread], 1, MPI_LONG, 0, 0, 1, MPI_LONG, own_window);
        MPI_Win_complete(own_window);
        MPI_Win_wait(own_window);
    }
    MPI_Group_free(&own);
}

const struct loop one_sided_rounds[] = {{"put", put},
                                        {"get", get},
                                        {"atomic", atomic},
                                        {"put+flush", put_and_flush},
                                        {"atomic+flush", atomic_and_flush},
                                        {"flush", empty_flush},
                                        {"sweep", sweep},
                                        {"windows", put_in_turn},
                                        {"strided", strided_put},
                                        {"rget", get_with_request},
                                        {"lock", locked_put},
                                        {"fence", fenced_put},
                                        {"post", exposed_put},
                                        {0}};

/* calls_mpi CASES CALLS THREADS: rank 0 makes 8-byte calls on rank 1, which sleeps. The threads share one window. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loops.h"

enum { MANY_WINDOWS = 1000, SWEPT_WINDOWS = 8, WORK_PER_SWEEP = 100 };

static MPI_Win windows[MANY_WINDOWS];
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

static void probe(long calls, int thread)
{
    for (int found; calls-- > 0;)
        MPI_Iprobe(1, thread, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void test(long calls, int thread)
{
    MPI_Request request;
    MPI_Irecv(local[thread], 1, MPI_LONG, 1, thread, MPI_COMM_WORLD, &request);
    for (int found; calls-- > 0;)
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* With itself, so that no time is spent waiting. */
static void exchange(long calls, int thread)
{
    while (calls-- > 0) {
        MPI_Request requests[2];
        MPI_Irecv(local[thread], 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(local[thread] + 1, 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

static void put_in_turn(long calls, int thread)
{
    for (int at = 0; calls-- > 0; at = at + 1 < MANY_WINDOWS ? at + 1 : 0)
        MPI_Put(local[thread], 1, MPI_LONG, 1, 16 * thread, 1, MPI_LONG, windows[at]);
}

static void sleep_until_all_are_here(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(20000))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct loop loops[] = {{"put", put},
                                        {"get", get},
                                        {"atomic", atomic},
                                        {"put+flush", put_and_flush},
                                        {"atomic+flush", atomic_and_flush},
                                        {"flush", empty_flush},
                                        {"sweep", sweep},
                                        {"probe", probe},
                                        {"test", test},
                                        {"exchange", exchange},
                                        {"windows", put_in_turn},
                                        {0}};
    int threads = (int)strtol(argv[3], NULL, 10), provided, rank;
    int window_count = strstr(argv[1], "windows") ? MANY_WINDOWS : strstr(argv[1], "sweep") ? SWEPT_WINDOWS : 1;
    MPI_Init_thread(&argc, &argv, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int at = 0; at < window_count; at++) {
        long *memory;
        MPI_Win_allocate(sizeof local, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &windows[at]);
        MPI_Win_lock_all(0, windows[at]);
    }
    if (rank == 0) {
        time_loops(loops, argv[1], strtol(argv[2], NULL, 10), threads);
        print_peak_memory();
    }
    sleep_until_all_are_here();
    for (int at = 0; at < window_count; at++) {
        MPI_Win_unlock_all(windows[at]);
        MPI_Win_free(&windows[at]);
    }
    return MPI_Finalize();
}

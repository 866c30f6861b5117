/* calls_mpi CASES CALLS THREADS: rank 0 makes 8-byte calls on rank 1, which sleeps. The threads share one window. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loops.h"

enum { MANY_WINDOWS = 1000 };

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
    static const struct loop loops[] = {
        {"put", put}, {"get", get}, {"atomic", atomic}, {"put+flush", put_and_flush}, {"windows", put_in_turn}, {0}};
    int threads = (int)strtol(argv[3], NULL, 10), provided, rank;
    int window_count = strstr(argv[1], "windows") ? MANY_WINDOWS : 1;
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

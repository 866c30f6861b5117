/* calls_mpi ROUNDS CALLS THREADS [multiple|serving]: rank 0 makes the rounds, and rank 1 sleeps. With `multiple` even
 * one thread asks for MPI_THREAD_MULTIPLE. With `serving` rank 1 polls, for a transport that needs a target to. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rounds_mpi.h"

enum { WINDOW_BYTES = sizeof(long) * 16 * MOST_THREADS };

MPI_Win windows[MANY_WINDOWS];
MPI_Win own_window;

static void wait_until_all_are_here(int polls)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done;) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (!polls)
            usleep(20000);
    }
}

static void time_rounds(const char *wanted, long calls, int threads)
{
    for (size_t length; (length = strcspn(wanted, ",")) > 0; wanted += length + (wanted[length] == ',')) {
        char *name = strndup(wanted, length);
        time_loops(one_sided_rounds, name, calls, threads);
        time_loops(two_sided_rounds, name, calls, threads);
        time_loops(collective_rounds, name, calls, threads);
        free(name);
    }
}

int main(int argc, char **argv)
{
    const char *option = argc > 4 ? argv[4] : "";
    int threads = (int)strtol(argv[3], NULL, 10), provided, rank;
    int window_count = strstr(argv[1], "windows") ? MANY_WINDOWS : strstr(argv[1], "sweep") ? SWEPT_WINDOWS : 1;
    int level = threads > 1 || strcmp(option, "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    long *memory;
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int at = 0; at < window_count; at++) {
        MPI_Win_allocate(WINDOW_BYTES, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &windows[at]);
        MPI_Win_lock_all(0, windows[at]);
    }
    /* A transport can connect at its first use, which needs the target to be in the library. */
    if (rank == 0)
        MPI_Get(memory, 1, MPI_LONG, 1, 0, 1, MPI_LONG, windows[window_count - 1]);
    MPI_Win_flush_all(windows[window_count - 1]);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Win_allocate(WINDOW_BYTES, sizeof(long), MPI_INFO_NULL, MPI_COMM_SELF, &memory, &own_window);
        time_rounds(argv[1], strtol(argv[2], NULL, 10), threads);
        print_peak_memory();
        MPI_Win_free(&own_window);
    }
    wait_until_all_are_here(strcmp(option, "serving") == 0);
    for (int at = 0; at < window_count; at++) {
        MPI_Win_unlock_all(windows[at]);
        MPI_Win_free(&windows[at]);
    }
    return MPI_Finalize();
}

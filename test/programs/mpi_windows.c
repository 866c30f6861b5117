/* mpi_windows kinds: a window of each kind, on the even or odd ranks in reverse order, and a put to its rank 0.
 * mpi_windows turns N: a thousand puts to each of N live windows in turn, from one line.
 * mpi_windows churn N: makes, uses and frees N windows one after another, and prints what each leaks.
 * mpi_windows shared|own N: four threads make N puts each, on one window or on a window each. */
#include <mpi.h>
#include <pthread.h>

#include "check.h"

enum { THREADS = 4 };

static long value, operations;
static int rank, size;

static MPI_Win allocate(MPI_Comm communicator)
{
    long *memory;
    MPI_Win window;
    MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, communicator, &memory, &window);
    MPI_Win_lock_all(0, window);
    return window;
}

static void release(MPI_Win *window)
{
    MPI_Win_unlock_all(*window);
    MPI_Win_free(window);
}

static void kinds(void)
{
    static long exposed;
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Win windows[4];
    MPI_Aint places[4] = {0}, bytes;
    long *memory;
    int unit;
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, half, &windows[0]);
    MPI_Win_allocate(sizeof(long), 1, MPI_INFO_NULL, half, &memory, &windows[1]);
    MPI_Win_allocate_shared(sizeof(long), 1, MPI_INFO_NULL, half, &memory, &windows[2]);
    MPI_Win_create_dynamic(MPI_INFO_NULL, half, &windows[3]);
    MPI_Win_attach(windows[3], &exposed, sizeof exposed);
    MPI_Get_address(&exposed, &places[3]);
    MPI_Bcast(&places[3], 1, MPI_AINT, 0, half);
    if (rank == 0)
        MPI_Win_shared_query(windows[2], 0, &bytes, &unit, &memory);
    for (int kind = 0; kind < 4; kind++) {
        MPI_Win_fence(0, windows[kind]);
        MPI_Put(&value, 1, MPI_LONG, 0, places[kind], 1, MPI_LONG, windows[kind]);
        MPI_Win_fence(0, windows[kind]);
        MPI_Win_free(&windows[kind]);
    }
    MPI_Comm_free(&half);
}

static void turns(void)
{
    CHECK(operations > 0);
    MPI_Win *windows = calloc((size_t)operations, sizeof(MPI_Win));
    for (long at = 0; at < operations; at++)
        windows[at] = allocate(MPI_COMM_WORLD);
    for (long put = 0; put < 1000 * operations; put++)
        MPI_Put(&value, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, windows[put % operations]);
    for (long at = 0; at < operations; at++)
        release(&windows[at]);
    free(windows);
}

static void use_a_new_window(void)
{
    MPI_Win window = allocate(MPI_COMM_SELF);
    MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
    release(&window);
}

static void churn(void)
{
    printf("%ld\n", leak_per_turn(use_a_new_window, operations));
}

static void *work(void *window)
{
    for (long put = 1; put <= operations; put++) {
        int target = (int)(put % size);
        MPI_Put(&value, 1, MPI_LONG, target, 0, 1, MPI_LONG, *(MPI_Win *)window);
        if (put % 100 == 0)
            MPI_Win_flush_local_all(*(MPI_Win *)window);
        else if (put % 25 == 0)
            MPI_Win_flush_local(target, *(MPI_Win *)window);
    }
    return NULL;
}

static void threads(int window_count)
{
    MPI_Win windows[THREADS];
    pthread_t workers[THREADS];
    for (int at = 0; at < window_count; at++)
        windows[at] = allocate(MPI_COMM_WORLD);
    for (int at = 0; at < THREADS; at++)
        CHECK_EQUAL(pthread_create(&workers[at], NULL, work, &windows[at % window_count]), 0);
    for (int at = 0; at < THREADS; at++)
        pthread_join(workers[at], NULL);
    for (int at = 0; at < window_count; at++)
        release(&windows[at]);
}

int main(int argc, char **argv)
{
    int threaded = is(argv[1], "shared") || is(argv[1], "own"), provided;
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    operations = argc > 2 ? number(argv[2]) : 0;
    if (threaded)
        threads(is(argv[1], "own") ? THREADS : 1);
    else if (is(argv[1], "kinds"))
        kinds();
    else if (is(argv[1], "turns"))
        turns();
    else
        churn();
    MPI_Finalize();
    return 0;
}

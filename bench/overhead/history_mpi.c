/* One rank: a put and its flush after 1 and after 2,000 threads, and a phase beside 0 and 4,000 idle windows. */
#include <mpi.h>
#include <pthread.h>

#include <shmemx/pcntr_collect.h>

#include "history.h"

enum { MANY_THREADS = 2000, MANY_WINDOWS = 4000 };

static MPI_Win windows[MANY_WINDOWS + 2];
static pthread_barrier_t all_have_put;

static void put_and_flush(int window)
{
    static const int one = 1;
    MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, windows[window]);
    MPI_Win_flush(0, windows[window]);
}

static void put_in_a_phase(int window)
{
    pcntr_phase_begin("step");
    put_and_flush(window);
    pcntr_phase_end();
}

static void open_window(int window)
{
    int *memory;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &windows[window]);
    MPI_Win_lock_all(0, windows[window]);
    put_and_flush(window);
}

static void *put_and_exit(void *window)
{
    put_and_flush(*(int *)window);
    pthread_barrier_wait(&all_have_put);
    return NULL;
}

static void use_from_threads(int window, int count)
{
    static pthread_t threads[MANY_THREADS];
    pthread_barrier_init(&all_have_put, NULL, (unsigned)count);
    for (int at = 0; at < count; at++)
        if (pthread_create(&threads[at], NULL, put_and_exit, &window) != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
    for (int at = 0; at < count; at++)
        pthread_join(threads[at], NULL);
    pthread_barrier_destroy(&all_have_put);
}

int main(int argc, char **argv)
{
    int provided;
    double phase_ns[2];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    open_window(0);
    open_window(1);
    time_in_turns(put_in_a_phase, 1, &phase_ns[0]);
    use_from_threads(0, 1);
    use_from_threads(1, MANY_THREADS);
    compare_pasts("threads", put_and_flush);
    for (int window = 2; window < MANY_WINDOWS + 2; window++)
        open_window(window);
    time_in_turns(put_in_a_phase, 1, &phase_ns[1]);
    printf("windows-short %f\nwindows-long %f\n", phase_ns[0], phase_ns[1]);
    for (int window = 0; window < MANY_WINDOWS + 2; window++) {
        MPI_Win_unlock_all(windows[window]);
        MPI_Win_free(&windows[window]);
    }
    return MPI_Finalize();
}

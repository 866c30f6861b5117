/* Throttles its own puts by the pending count. A subscriber sees each sample and raises a flag when too much is
 * pending; the loop only looks at the flag, which is cheaper than reading the counters at every put. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include <shmemx/mpi_pcntr.h>

enum { MOST_PENDING = 1000, FLUSHES = 20 };

static void watch_pending(const pcntr_event_t *event, void *too_many)
{
    if (event->layer == PCNTR_LAYER_CALL)
        atomic_store((atomic_bool *)too_many,
                     event->counters->issued_write - event->counters->completed_write > MOST_PENDING);
}

static void check(int code)
{
    if (code == PCNTR_SUCCESS)
        return;
    fprintf(stderr, "throttle: %s\n", pcntr_strerror(code));
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long *memory;
    MPI_Win window;
    MPI_Win_allocate(sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);

    static atomic_bool too_many;
    pcntr_subscription_t subscription;
    check(pcntr_subscribe(PCNTR_EVENT_SAMPLE, PCNTR_SCOPE(window), watch_pending, &too_many, &subscription));
    check(register_window(window));
    check(start_collect());

    long puts = 0, value = rank;
    MPI_Win_lock_all(0, window);
    for (int flushes = 0; flushes < FLUSHES; puts++) {
        MPI_Put(&value, 1, MPI_LONG, (rank + 1) % ranks, 0, 1, MPI_LONG, window);
        if (atomic_load(&too_many)) {
            MPI_Win_flush_all(window);
            atomic_store(&too_many, 0);
            flushes++;
        }
    }
    MPI_Win_unlock_all(window);
    printf("rank=%d puts=%ld flushes=%d\n", rank, puts, FLUSHES);

    check(pcntr_unsubscribe(subscription));
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}

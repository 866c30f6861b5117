/* fabric_mpi MODE NUMBER: traffic for the fabric layer, on windows that cannot bypass it. It knows nothing of pcntr.
 *
 *   known N    each rank makes N puts of 8 bytes, N of 8 KiB and N gets of 64 bytes at the next, and rank 0 N more puts
 *   wait MS    rank 0 gets from rank 1 while that computes for MS, and prints the seconds that it waited
 *   drain N    rank 0 starts N gets of 1 MiB and sleeps before it completes them
 *   sends N    each rank sends the next N messages of 8 bytes and N of 256 KiB
 *   stress MS  four threads make bursts of puts and gets and a flush for MS, while windows come and go. Prints the rank
 *              and how many of each it made
 *   gentle MS  the same, with a window for each thread that no other thread uses
 */
#include <mpi.h>
#include <pthread.h>

#include "check.h"

enum { LARGE = 8192, THREADS = 4, BURST = 16 };

static int rank, size, next;
static long amount;

static MPI_Win make_window(char **memory)
{
    MPI_Win window;
    *memory = calloc(THREADS, LARGE);
    CHECK(*memory);
    MPI_Win_create(*memory, THREADS * LARGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    return window;
}

static void known(MPI_Win window, const char *memory, long count)
{
    static char source[LARGE], fetched[64];
    memset(source, 'a' + rank, sizeof source);
    for (long done = 0; done < count; done++) {
        MPI_Put(source, 8, MPI_BYTE, next, 0, 8, MPI_BYTE, window);
        MPI_Put(source, LARGE, MPI_BYTE, next, LARGE, LARGE, MPI_BYTE, window);
        MPI_Get(fetched, 64, MPI_BYTE, next, 2 * LARGE, 64, MPI_BYTE, window);
        if (rank == 0)
            MPI_Put(source, 8, MPI_BYTE, next, 8, 8, MPI_BYTE, window);
    }
    MPI_Win_flush_all(window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window);
    CHECK_EQUAL(memory[2 * LARGE - 1], count ? 'a' + (rank + size - 1) % size : 0);
}

static void get_from_next(MPI_Win window)
{
    long value;
    MPI_Get(&value, 1, MPI_LONG, next, 0, 1, MPI_LONG, window);
    MPI_Win_flush(next, window);
}

static void wait_for_target(MPI_Win window, long ms)
{
    get_from_next(window);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = seconds_now();
    if (rank == 0) {
        /* The target must have left the barrier, which it could otherwise serve the get from. */
        sleep_ms(ms / 10);
        start = seconds_now();
        get_from_next(window);
        printf("%.6f\n", seconds_now() - start);
    } else {
        while (seconds_now() - start < 1.1e-3 * (double)ms)
            continue;
    }
}

static void drain(long count)
{
    enum { MEBIBYTE = 1 << 20 };
    MPI_Win window;
    char *memory = calloc(2, MEBIBYTE);
    CHECK(memory);
    MPI_Win_create(memory, MEBIBYTE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    get_from_next(window);
    MPI_Barrier(MPI_COMM_WORLD);
    for (long done = 0; rank == 0 && done < count; done++)
        MPI_Get(memory + MEBIBYTE, MEBIBYTE, MPI_BYTE, next, 0, MEBIBYTE, MPI_BYTE, window);
    sleep_ms(100);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    free(memory);
}

static void send_messages(long count)
{
    static char sent[1 << 18], received[1 << 18];
    for (long done = 0; done < 2 * count; done++) {
        MPI_Request request;
        MPI_Irecv(received, sizeof received, MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &request);
        MPI_Send(sent, done % 2 ? 8 : sizeof sent, MPI_BYTE, next, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

struct worker {
    pthread_t thread;
    MPI_Win window;
    int index;
    long pairs;
};

/* By time, since Open MPI's threads can take a time slice for each operation on a busy machine. */
static void *work(void *argument)
{
    struct worker *worker = argument;
    long values[BURST] = {0}, fetched[BURST];
    MPI_Aint base = (MPI_Aint)worker->index * LARGE;
    double end = seconds_now() + 0.5e-3 * (double)amount;
    for (int burst = 1; burst == 1 || seconds_now() < end; burst = burst < BURST ? 2 * burst : BURST) {
        for (int slot = 0; slot < burst; slot++, worker->pairs++) {
            MPI_Put(&values[slot], 1, MPI_LONG, next, base + 8 * slot, 1, MPI_LONG, worker->window);
            MPI_Get(&fetched[slot], 1, MPI_LONG, next, base + 8 * (BURST + slot), 1, MPI_LONG, worker->window);
        }
        MPI_Win_flush(next, worker->window);
    }
    return NULL;
}

static void stress(MPI_Win shared)
{
    struct worker workers[THREADS];
    long pairs = 0;
    for (int wave = 0; wave < 2; wave++) {
        char *memory;
        MPI_Win own = make_window(&memory);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, own);
        for (int index = 0; index < THREADS; index++) {
            workers[index] = (struct worker){.window = index ? shared : own, .index = index};
            CHECK_EQUAL(pthread_create(&workers[index].thread, NULL, work, &workers[index]), 0);
        }
        for (int index = 0; index < THREADS; index++) {
            pthread_join(workers[index].thread, NULL);
            pairs += workers[index].pairs;
        }
        MPI_Win_unlock_all(own);
        MPI_Win_free(&own);
        free(memory);
    }
    printf("%d %ld\n", rank, pairs);
}

static pthread_barrier_t all_done;

static void *work_in_own_epoch(void *argument)
{
    MPI_Win window = ((struct worker *)argument)->window;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    work(argument);
    MPI_Win_unlock_all(window);
    /* In Open MPI 5, an exiting thread closes its endpoints with no lock against the others' progress. */
    pthread_barrier_wait(&all_done);
    return NULL;
}

static void stress_gently(void)
{
    struct worker workers[THREADS];
    char *memory[THREADS];
    long pairs = 0;
    CHECK_EQUAL(pthread_barrier_init(&all_done, NULL, THREADS), 0);
    for (int wave = 0; wave < 2; wave++) {
        for (int index = 0; index < THREADS; index++)
            workers[index] = (struct worker){.window = make_window(&memory[index]), .index = index};
        for (int index = 0; index < THREADS; index++)
            CHECK_EQUAL(pthread_create(&workers[index].thread, NULL, work_in_own_epoch, &workers[index]), 0);
        for (int index = 0; index < THREADS; index++)
            pthread_join(workers[index].thread, NULL);
        for (int index = 0; index < THREADS; index++) {
            pairs += workers[index].pairs;
            MPI_Win_free(&workers[index].window);
            free(memory[index]);
        }
    }
    printf("%d %ld\n", rank, pairs);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int level = is(argv[1], "stress") || is(argv[1], "gentle") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    CHECK(provided >= level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size;
    amount = number(argv[2]);

    char *memory;
    MPI_Win window = make_window(&memory);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    if (is(argv[1], "known"))
        known(window, memory, amount);
    else if (is(argv[1], "wait"))
        wait_for_target(window, amount);
    else if (is(argv[1], "drain"))
        drain(amount);
    else if (is(argv[1], "sends"))
        send_messages(amount);
    else if (is(argv[1], "gentle"))
        stress_gently();
    else
        stress(window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    free(memory);
    MPI_Finalize();
    return 0;
}

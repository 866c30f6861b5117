/* usage: mpi_epochs counts | empty | threads | steps COUNT | killed
 * Programs whose wait records can be counted exactly. */
#include <mpi.h>
#include <pthread.h>
#include <shmemx/mpi_pcntr.h>
#include <signal.h>

#include "check.h"

enum { STEPS = 5, MANY_PUTS = 100000, MANY_FLUSHES = 2000000, THREADS = 2, DELAY_MS = 400 };

static int pe, pes;

static MPI_Win window_on(MPI_Comm comm)
{
    MPI_Win win;
    long *base;
    MPI_Win_allocate(64 * sizeof *base, sizeof *base, MPI_INFO_NULL, comm, &base, &win);
    return win;
}

static void put_right(MPI_Win win, int puts)
{
    static const long value = 1;
    for (int put = 0; put < puts; put++)
        MPI_Put(&value, 1, MPI_LONG, (pe + 1) % pes, 0, 1, MPI_LONG, win);
}

static void fence_ring(MPI_Win win, long steps, int puts)
{
    for (long step = 0; step < steps; step++) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
        put_right(win, puts);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    }
}

/* The groups are made anew in each step, so their handles come back with other members. */
static void group_ring(MPI_Win win, int with_everyone)
{
    MPI_Group world, origins, targets;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    for (int step = 0; step < STEPS; step++) {
        int left = (pe + pes - 1) % pes;
        int right = (pe + 1) % pes;
        (with_everyone ? MPI_Group_excl : MPI_Group_incl)(world, 1, with_everyone ? &pe : &left, &origins);
        (with_everyone ? MPI_Group_excl : MPI_Group_incl)(world, 1, with_everyone ? &pe : &right, &targets);
        MPI_Win_post(origins, 0, win);
        MPI_Win_start(targets, 0, win);
        put_right(win, 1);
        MPI_Win_complete(win);
        MPI_Win_wait(win);
        MPI_Group_free(&origins);
        MPI_Group_free(&targets);
    }
}

static void counts(void)
{
    MPI_Win first = window_on(MPI_COMM_WORLD);
    MPI_Win second = window_on(MPI_COMM_WORLD);
    pcntr_phase_begin("many puts");
    fence_ring(first, 1, MANY_PUTS);
    pcntr_phase_end();
    pcntr_phase_begin("fence");
    fence_ring(second, STEPS, 1);
    pcntr_phase_end();
    pcntr_phase_begin("everyone");
    group_ring(first, 1);
    pcntr_phase_end();
    pcntr_phase_begin("neighbours");
    group_ring(first, 0);
    pcntr_phase_end();
    MPI_Win_free(&first);
    MPI_Win_free(&second);
}

/* Flushes that have nothing to do, but for two. Two in a row come after a pause. */
static void empty_flushes(void)
{
    MPI_Win win = window_on(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    for (long flush = 0; flush < MANY_FLUSHES; flush++) {
        if (flush == MANY_FLUSHES / 4 || flush == MANY_FLUSHES / 2)
            put_right(win, 1);
        if (flush == MANY_FLUSHES - 1000 || flush == MANY_FLUSHES - 999)
            sleep_ms(DELAY_MS);
        MPI_Win_flush_all(win);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static MPI_Comm duplicates[THREADS];

/* Thread N is late on PE N, so the two PEs use their duplicates in opposite orders. */
static void *be_late_in_turn(void *argument)
{
    long thread = (long)argument;
    if (pe == thread)
        sleep_ms(DELAY_MS);
    MPI_Barrier(duplicates[thread]);
    MPI_Win win = window_on(duplicates[thread]);
    fence_ring(win, STEPS, 1);
    MPI_Win_free(&win);
    return NULL;
}

static void threads(void)
{
    pthread_t threads[THREADS];
    for (int thread = 0; thread < THREADS; thread++)
        MPI_Comm_dup(MPI_COMM_WORLD, &duplicates[thread]);
    for (long thread = 0; thread < THREADS; thread++)
        CHECK_EQUAL(pthread_create(&threads[thread], NULL, be_late_in_turn, (void *)thread), 0);
    for (int thread = 0; thread < THREADS; thread++)
        pthread_join(threads[thread], NULL);
}

int main(int argc, char **argv)
{
    int level;
    MPI_Init_thread(&argc, &argv, is(argv[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &pe);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    if (is(argv[1], "counts")) {
        counts();
    } else if (is(argv[1], "empty")) {
        empty_flushes();
    } else if (is(argv[1], "threads")) {
        threads();
    } else {
        MPI_Win win = window_on(MPI_COMM_WORLD);
        if (pe == 1)
            sleep_ms(DELAY_MS);
        MPI_Barrier(MPI_COMM_WORLD);
        fence_ring(win, argc > 2 ? number(argv[2]) : STEPS, 1);
        if (is(argv[1], "killed")) {
            sleep_ms(2500);
            raise(SIGKILL);
        }
        MPI_Win_free(&win);
    }
    MPI_Finalize();
    return 0;
}

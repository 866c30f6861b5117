/* mpi_faults CASE faulty|repaired: a program with one fault, and its twin without it. */
#include <mpi.h>

#include "check.h"

enum { MOST_RANKS = 8, BLOCK = 1024, ROUNDS = 3, ELEMENTS = 8192, WINDOWS = 12 };

static long source[ELEMENTS];
static const long one = 1;
static int me, ranks, faulty;
static MPI_Win window;

static int peer(int step)
{
    return (me + step) % ranks;
}

static MPI_Aint slot(void)
{
    return 1 + (MPI_Aint)me * BLOCK;
}

static void flush_each(void)
{
    MPI_Win_lock_all(0, window);
    for (int step = 1; step < ranks; step++) {
        MPI_Put(source, BLOCK, MPI_LONG, peer(step), slot(), BLOCK, MPI_LONG, window); /* site: flush */
        if (faulty)
            MPI_Win_flush(peer(step), window);
    }
    MPI_Win_unlock_all(window);
}

/* The twin flushes as often, but only once all are issued. */
static void lock_each(void)
{
    for (int step = 1; step < ranks; step++) {
        MPI_Win_lock(MPI_LOCK_SHARED, peer(step), 0, window);
        MPI_Put(source, BLOCK, MPI_LONG, peer(step), slot(), BLOCK, MPI_LONG, window); /* site: lock */
        if (faulty)
            MPI_Win_unlock(peer(step), window);
    }
    for (int step = 1; step < ranks && !faulty; step++)
        MPI_Win_unlock(peer(step), window);
}

static void incast(void)
{
    MPI_Win_fence(0, window);
    for (int step = 0; step < ranks; step++) {
        int target = faulty ? step : peer(step);
        MPI_Put(source, BLOCK, MPI_LONG, target, slot(), BLOCK, MPI_LONG, window); /* site: incast */
    }
    MPI_Win_fence(0, window);
}

static void overlap(void)
{
    long offsets[MOST_RANKS];
    MPI_Request requests[MOST_RANKS];
    MPI_Win_lock_all(0, window);
    for (int step = 1; step < ranks; step++)
        MPI_Rget_accumulate(&one, 1, MPI_LONG, &offsets[step], 1, MPI_LONG, peer(step), 0, 1, MPI_LONG, MPI_SUM, window,
                            &requests[step]);
    for (int step = 1; step < ranks; step++) {
        /* The fault waits for each request too, but for all of them first. */
        for (int waited = step; waited < (!faulty ? step + 1 : step == 1 ? ranks : 0); waited++)
            MPI_Wait(&requests[waited], MPI_STATUS_IGNORE);
        MPI_Put(source, BLOCK, MPI_LONG, peer(step), slot(), BLOCK, MPI_LONG, window); /* site: overlap */
    }
    MPI_Win_unlock_all(window);
}

static void elementwise(void)
{
    int size = faulty ? 1 : ELEMENTS;
    MPI_Win_fence(0, window);
    for (int at = 0; at < ELEMENTS; at += size)
        MPI_Put(source + at, size, MPI_LONG, peer(1), at, size, MPI_LONG, window); /* site: small */
    MPI_Win_fence(0, window);
}

/* The twin makes as many windows on the same line, but keeps them. */
static void churn(void)
{
    MPI_Win made[WINDOWS];
    for (int at = 0; at < WINDOWS; at++) {
        long *memory;
        MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &made[at]); /* site: churn */
        MPI_Win_fence(0, made[at]);
        MPI_Put(source, 1, MPI_LONG, peer(1), 0, 1, MPI_LONG, made[at]);
        MPI_Win_fence(0, made[at]);
        if (faulty)
            MPI_Win_free(&made[at]);
    }
    for (int at = 0; at < WINDOWS && !faulty; at++)
        MPI_Win_free(&made[at]);
}

/* Rank 1 is late for a barrier. In the fault it gives up on the job instead. */
static void stall(void)
{
    if (me == 1)
        sleep_ms(faulty ? 3300 : 1500);
    if (me == 1 && faulty)
        MPI_Abort(MPI_COMM_WORLD, 7);
    MPI_Barrier(MPI_COMM_WORLD); /* site: stall */
    sleep_ms(1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
        int rounds;
    } cases[] = {{"flush", flush_each, ROUNDS},
                 {"lock", lock_each, ROUNDS},
                 {"incast", incast, ROUNDS},
                 {"overlap", overlap, ROUNDS},
                 {"small", elementwise, ROUNDS},
                 {"churn", churn, 1},
                 {"stall", stall, 1}};
    CHECK_EQUAL(argc, 3);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    faulty = is(argv[2], "faulty");
    size_t chosen = 0;
    while (!is(argv[1], cases[chosen].name))
        CHECK(++chosen < sizeof cases / sizeof *cases);
    long *memory;
    MPI_Win_allocate(2 * sizeof source, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    for (int round = 0; round < cases[chosen].rounds; round++)
        cases[chosen].run();
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}

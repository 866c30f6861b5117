/* Calls whose own cost is the fault. */
#include <mpi.h>

#include "casebook.h"

enum { CELLS = 1 << 16, WINDOWS = 1000, MOST_RANKS = 4, BLOCK = 64, COLUMN = 4096, QUEUED = 6000 };

static long local[CELLS], *memory;
static const long one = 1;
static MPI_Win window;

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void lock_each(void)
{
    if (!faulty)
        MPI_Win_lock_all(0, window);
    for (int at = 0; at < 4 * CELLS; at++) {
        if (faulty)
            MPI_Win_lock(MPI_LOCK_SHARED, peer(1), 0, window); /* site: lock_each */
        MPI_Put(&one, 1, MPI_LONG, peer(1), at % CELLS, 1, MPI_LONG, window);
        if (faulty)
            MPI_Win_unlock(peer(1), window); /* site: lock_each */
    }
    if (!faulty)
        MPI_Win_unlock_all(window);
}

static void fence_each(void)
{
    for (int at = 0; at < 16 * CELLS; at++) {
        if (faulty || at % CELLS == 0)
            MPI_Win_fence(0, window); /* site: fence_each */
        MPI_Put(&one, 1, MPI_LONG, peer(1), at % CELLS, 1, MPI_LONG, window);
    }
    MPI_Win_fence(0, window);
}

static void elements(void)
{
    MPI_Win_fence(0, window);
    for (int step = 0; step < STEPS; step++) {
        for (int at = 0, count = faulty ? 1 : CELLS; at < CELLS; at += count)
            MPI_Put(local + at, count, MPI_LONG, peer(1), at, count, MPI_LONG, window); /* site: elements */
        MPI_Win_fence(0, window);
    }
}

static void column(void)
{
    enum { STRIDE = CELLS / COLUMN };
    static long packed[COLUMN], target[CELLS + COLUMN];
    MPI_Win made;
    MPI_Win_create(target, sizeof target, sizeof *target, MPI_INFO_NULL, MPI_COMM_WORLD, &made);
    MPI_Datatype strided;
    MPI_Type_vector(COLUMN, 1, STRIDE, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    MPI_Win_fence(0, made);
    for (int step = 0; step < 3 * STEPS; step++) {
        if (faulty) {
            MPI_Put(local, 1, strided, peer(1), 0, 1, strided, made); /* site: column */
        } else {
            for (size_t at = 0; at < COLUMN; at++)
                packed[at] = local[at * STRIDE];
            MPI_Put(packed, COLUMN, MPI_LONG, peer(1), CELLS, COLUMN, MPI_LONG, made);
        }
        MPI_Win_fence(0, made);
        for (size_t at = 0; !faulty && at < COLUMN; at++)
            target[at * STRIDE] = target[CELLS + at];
        MPI_Win_fence(0, made);
    }
    MPI_Win_free(&made);
    MPI_Type_free(&strided);
}

static void to_self(void)
{
    for (int at = 0; at < 40 * CELLS; at++) {
        if (faulty || at % CELLS == 0)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me, 0, window);
        if (faulty)
            MPI_Put(local + at % CELLS, 1, MPI_LONG, me, at % CELLS, 1, MPI_LONG, window); /* site: to_self */
        else
            memory[at % CELLS] = local[at % CELLS];
        if (faulty || at % CELLS == CELLS - 1)
            MPI_Win_unlock(me, window);
    }
}

static void lasting_windows(void)
{
    static MPI_Win made[WINDOWS];
    int count = faulty ? WINDOWS : 1;
    MPI_Aint size = 512L * WINDOWS / count;
    long *base;
    for (int at = 0; at < count; at++)
        MPI_Win_allocate(size, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, made + at); /* site: lasting */
    for (int at = 0; at < count; at++)
        MPI_Win_free(made + at);
}

static void churn(void)
{
    MPI_Win made;
    long *base;
    for (int step = 0; step < WINDOWS; step++) {
        if (faulty || step == 0)
            MPI_Win_allocate(512, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &made); /* site: churn */
        MPI_Win_fence(0, made);
        MPI_Put(local, BLOCK, MPI_LONG, peer(1), 0, BLOCK, MPI_LONG, made);
        MPI_Win_fence(0, made);
        if (faulty || step == WINDOWS - 1)
            MPI_Win_free(&made);
    }
}

/* Only the job's transport differs from the twin's. */
static void round_trips(void)
{
    for (int step = 0; step < CELLS; step++)
        MPI_Sendrecv_replace(local, BLOCK, MPI_LONG, peer(1), 0, peer(1), 0, MPI_COMM_WORLD, /* site: round_trips */
                             MPI_STATUS_IGNORE);
}

static void reduce_each(void)
{
    for (int step = 0; step < 10; step++) {
        work(30);
        for (int at = 0, count = faulty ? 1 : CELLS; at < CELLS; at += count)
            MPI_Allreduce(MPI_IN_PLACE, local + at, count, MPI_LONG, MPI_MAX, MPI_COMM_WORLD); /* site: reduce_each */
    }
}

/* The receiver wants the messages in the opposite order. */
static void early_messages(void)
{
    static MPI_Request requests[QUEUED];
    for (int step = 0; step < 3; step++) {
        for (int at = 0; me == 0 && faulty && at < QUEUED; at++)
            MPI_Send(local, 1, MPI_LONG, 1, QUEUED - at, MPI_COMM_WORLD);
        barrier();
        for (int at = 0; me == 1 && at < QUEUED; at++)
            MPI_Irecv(local + at, 1, MPI_LONG, 0, at + 1, MPI_COMM_WORLD, requests + at); /* site: early_messages */
        barrier();
        for (int at = 0; me == 0 && !faulty && at < QUEUED; at++)
            MPI_Send(local, 1, MPI_LONG, 1, at + 1, MPI_COMM_WORLD);
        MPI_Waitall(me == 1 ? QUEUED : 0, requests, MPI_STATUSES_IGNORE);
    }
}

static void flush_each(void)
{
    MPI_Aint slot = (MPI_Aint)me * BLOCK;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    for (int step = 0; step < 500 * STEPS; step++) {
        for (int at = 1; at < pes; at++) {
            MPI_Put(local, BLOCK, MPI_LONG, peer(at), slot, BLOCK, MPI_LONG, window); /* site: flush_each */
            if (faulty)
                MPI_Win_flush(peer(at), window);
        }
        MPI_Win_flush_all(window);
    }
    MPI_Win_unlock_all(window);
}

static void two_stages(void)
{
    long offsets[MOST_RANKS];
    MPI_Request requests[MOST_RANKS];
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    for (int step = 0; step < 500 * STEPS; step++) {
        for (int at = 1; at < pes; at++)
            MPI_Rget(offsets + at, 1, MPI_LONG, peer(at), 0, 1, MPI_LONG, window, requests + at);
        if (faulty)
            MPI_Waitall(pes - 1, requests + 1, MPI_STATUSES_IGNORE);
        for (int at = 1; at < pes; at++) {
            MPI_Wait(requests + at, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): MPI_Rget */
            MPI_Put(local, BLOCK, MPI_LONG, peer(at), 1 + offsets[at], BLOCK, MPI_LONG, window); /* site: two_stages */
        }
        MPI_Win_flush_all(window);
    }
    MPI_Win_unlock_all(window);
}

static void ring(void)
{
    MPI_Group world, left, right;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){peer(pes - 1)}, &left);
    MPI_Group_incl(world, 1, (int[]){peer(1)}, &right);
    if (faulty)
        MPI_Win_fence(0, window);
    for (int step = 0; step < 500 * STEPS; step++) {
        if (!faulty) {
            MPI_Win_post(left, 0, window);
            MPI_Win_start(right, 0, window);
        }
        MPI_Put(local, BLOCK, MPI_LONG, peer(1), 0, BLOCK, MPI_LONG, window);
        if (faulty) {
            MPI_Win_fence(0, window); /* site: ring */
        } else {
            MPI_Win_complete(window);
            MPI_Win_wait(window);
        }
    }
}

static void probe_each(void)
{
    int stop = 0;
    for (volatile long record = 0; record < 200000L * STEPS && !stop; record++)
        if (faulty || record % 1000 == 0)
            MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &stop, MPI_STATUS_IGNORE); /* site: probe_each */
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"lock_each", lock_each},
        {"fence_each", fence_each},
        {"elements", elements},
        {"column", column},
        {"to_self", to_self},
        {"lasting", lasting_windows},
        {"churn", churn},
        {"reduce_each", reduce_each},
        {"round_trips", round_trips},
        {"early_messages", early_messages},
        {"flush_each", flush_each},
        {"two_stages", two_stages},
        {"ring", ring},
        {"probe_each", probe_each},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    MPI_Win_allocate(2 * sizeof local, sizeof *local, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    memset(memory, 0, 2 * sizeof local);
    play(argc, argv, scenes, sizeof scenes / sizeof *scenes, barrier);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}

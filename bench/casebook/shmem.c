/* The faults of an OpenSHMEM program. */
#include <shmem.h>

#include "casebook.h"

enum { CELLS = 1 << 16, COLUMN = 4096 };

static long local[CELLS], static_counter;
static long *memory, *flag, *lock;

static void barrier(void)
{
    shmem_barrier_all();
}

static void barriers(void)
{
    for (int step = 0; step < STEPS; step++) {
        work_unevenly();
        shmem_barrier_all(); /* site: barriers */
    }
}

static void late_flag(void)
{
    for (long step = 1; step <= STEPS; step++) {
        work(me == 0 && faulty ? 12 : 0);
        if (me == 0)
            shmem_long_atomic_set(flag, step, 1);
        else
            shmem_long_wait_until(flag, SHMEM_CMP_GE, step); /* site: late_flag */
        work(me == 1 || !faulty ? 12 : 0);
        barrier();
    }
}

static void static_memory(void)
{
    for (int step = 0; step < STEPS; step++) {
        work(1);
        if (me == 1)
            shmem_long_atomic_fetch_inc(faulty ? &static_counter : flag, 0); /* site: static_memory */
        work(12);
        barrier();
    }
}

static void static_rows(void)
{
    static long rows[CELLS];
    for (int step = 0; step < 100 * STEPS; step++) {
        shmem_long_put(faulty ? rows : memory, local, CELLS, peer(1)); /* site: static_rows */
        barrier();
    }
}

static void held_lock(void)
{
    for (int step = 0; step < STEPS; step++) {
        work(faulty ? 0 : 12);
        shmem_set_lock(lock); /* site: held_lock */
        work(faulty ? 12 : 0);
        shmem_long_p(memory, step, 0);
        shmem_clear_lock(lock);
    }
}

static void barrier_each(void)
{
    for (int at = 0; at < 8 * CELLS; at++) {
        shmem_long_p(memory + at % CELLS, at, peer(1));
        if (faulty || at % CELLS == 0)
            shmem_barrier_all(); /* site: barrier_each */
    }
}

static void elements(void)
{
    for (int step = 0; step < 10 * STEPS; step++) {
        for (size_t at = 0, count = faulty ? 1 : CELLS; at < CELLS; at += count)
            shmem_long_put(memory + at, local + at, count, peer(1)); /* site: elements */
        barrier();
    }
}

static void tickets(void)
{
    for (long taken = 0, range = faulty ? 1 : 16384; taken < 100L * CELLS; taken += range)
        shmem_long_atomic_fetch_add(flag, range, peer(1)); /* site: tickets */
}

static void column(void)
{
    enum { STRIDE = CELLS / COLUMN };
    static long packed[COLUMN];
    for (int step = 0; step < 150 * STEPS; step++) {
        if (faulty) {
            shmem_long_iput(memory, local, STRIDE, STRIDE, COLUMN, peer(1)); /* site: column */
        } else {
            for (size_t at = 0; at < COLUMN; at++)
                packed[at] = local[at * STRIDE];
            shmem_long_put(memory + CELLS, packed, COLUMN, peer(1));
        }
        barrier();
        for (size_t at = 0; !faulty && at < COLUMN; at++)
            memory[at * STRIDE] = memory[CELLS + at];
        barrier();
    }
}

static void to_self(void)
{
    for (int at = 0; at < 200 * CELLS; at++) {
        if (faulty)
            shmem_long_p(memory + at % CELLS, at, me); /* site: to_self */
        else
            memory[at % CELLS] = at;
    }
}

static void incast(void)
{
    for (int step = 0; step < 100 * STEPS; step++) {
        for (int at = 0; at < pes; at++)
            shmem_long_put_nbi(memory, local, CELLS, faulty ? at : peer(at + 1)); /* site: incast */
        shmem_quiet();
    }
}

/* The twin spreads the table that all PEs write to. */
static void one_table(void)
{
    for (int step = 0; step < 400 * STEPS; step++)
        shmem_long_put_nbi(memory, local, CELLS, faulty ? 0 : peer(1)); /* site: one_table */
}

/* In the twin, each PE fetches its own part. */
static void one_sender(void)
{
    for (int step = 0; step < 300 * STEPS; step++) {
        for (int at = 1; faulty && me == 0 && at < pes; at++)
            shmem_long_put_nbi(memory, local, CELLS, at); /* site: one_sender */
        if (!faulty && me != 0)
            shmem_long_get_nbi(local, memory, CELLS, peer(1));
        shmem_quiet();
    }
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"barriers", barriers},       {"late_flag", late_flag}, {"static_memory", static_memory},
        {"static_rows", static_rows}, {"held_lock", held_lock}, {"barrier_each", barrier_each},
        {"elements", elements},       {"tickets", tickets},     {"column", column},
        {"to_self", to_self},         {"incast", incast},       {"one_table", one_table},
        {"one_sender", one_sender},
    };
    shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    memory = shmem_calloc(2, sizeof local);
    flag = shmem_calloc(1, sizeof *flag);
    lock = shmem_calloc(1, sizeof *lock);
    play(argc, argv, scenes, sizeof scenes / sizeof *scenes, barrier);
    shmem_finalize();
    return 0;
}

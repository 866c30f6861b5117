/* usage: shmem_generated MEMBERS STEP...; see generated.h. Group 0 is the world, and any other is the active set of
 * every second PE from the lowest whose bit is set in MEMBERS. */
#include <shmem.h>

#include "generated.h"

enum { SYNC_WORDS = 1024 };

static long static_word, *in, *out, *work, *syncs, *word, *lock_word;
static int rank, first, log_stride, size, steps_taken;

static int pe_of(int member)
{
    return first + (member << log_stride);
}

static void be_late(void)
{
    if (rank == step.late)
        sleep_ms(step.delay_ms);
}

static void set_flag_late(void)
{
    be_late();
    if (rank == step.late) {
        shmem_long_p(word, steps_taken, pe_of(step.waiter));
        shmem_quiet();
    }
}

static void hold_lock(void)
{
    if (rank == step.late)
        shmem_set_lock(lock_word);
    shmem_barrier(first, log_stride, size, syncs);
    be_late();
    if (rank == step.late)
        shmem_clear_lock(lock_word);
}

static void barrier(void)
{
    be_late();
    shmem_barrier(first, log_stride, size, syncs);
}

static void barrier_all(void)
{
    be_late();
    shmem_barrier_all();
}

static void sync_all(void)
{
    be_late();
    shmem_sync_all();
}

static void reduce(void)
{
    be_late();
    shmem_long_sum_to_all(in, out, 1, first, log_stride, size, work, syncs);
}

static void broadcast(void)
{
    be_late();
    shmem_broadcast64(in, out, 1, step.late, first, log_stride, size, syncs);
}

static void collect(void)
{
    be_late();
    shmem_fcollect64(in, out, 1, first, log_stride, size, syncs);
}

static void alltoall(void)
{
    be_late();
    shmem_alltoall64(in, out, 1, first, log_stride, size, syncs);
}

static void allocate(void)
{
    be_late();
    void *memory = shmem_malloc(1);
    shmem_free(memory);
}

static void flag(void)
{
    set_flag_late();
    if (rank == step.waiter)
        shmem_long_wait_until(word, SHMEM_CMP_EQ, steps_taken);
}

static void flag_loop(void)
{
    set_flag_late();
    while (rank == step.waiter && !shmem_long_test(word, SHMEM_CMP_EQ, steps_taken))
        continue;
}

static void lock(void)
{
    hold_lock();
    if (rank == step.waiter) {
        shmem_set_lock(lock_word);
        shmem_clear_lock(lock_word);
    }
}

static void static_atomic(void)
{
    be_late();
    if (rank == step.waiter) {
        sleep_ms(step.delay_ms / 10);
        shmem_long_atomic_fetch_inc(&static_word, pe_of(step.late));
    }
}

static void quiet(void)
{
    be_late();
    if (rank == step.waiter) {
        sleep_ms(step.delay_ms / 10);
        for (int target = 0; target < size; target++)
            shmem_long_put_nbi(&static_word, out, 1, pe_of(target));
        shmem_quiet();
    }
}

static const struct kind kinds[] = {KIND(barrier), KIND(barrier_all),   KIND(sync_all), KIND(reduce), KIND(broadcast),
                                    KIND(collect), KIND(alltoall),      KIND(allocate), KIND(flag),   KIND(flag_loop),
                                    KIND(lock),    KIND(static_atomic), KIND(quiet)};

int main(int argc, char **argv)
{
    shmem_init();
    long **arrays[] = {&in, &out, &work, &syncs, &word, &lock_word};
    for (size_t at = 0; at < sizeof arrays / sizeof *arrays; at++)
        *arrays[at] = shmem_calloc(SYNC_WORDS, sizeof(long));
    for (steps_taken = 1; steps_taken < argc - 1; steps_taken++) {
        const struct kind *kind = read_step(argv[steps_taken + 1], kinds, sizeof kinds / sizeof *kinds);
        log_stride = step.group != 0;
        first = log_stride ? __builtin_ctzl((unsigned long)number(argv[1])) : 0;
        size = (shmem_n_pes() - first + log_stride) >> log_stride;
        rank = (shmem_my_pe() - first) >> log_stride;
        shmem_barrier_all();
        for (int at = 0; at < SYNC_WORDS; at++)
            syncs[at] = SHMEM_SYNC_VALUE;
        shmem_barrier_all();
        if (rank >= 0 && pe_of(rank) == shmem_my_pe())
            kind->play();
    }
    shmem_finalize();
}

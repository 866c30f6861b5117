/* usage: shmem_waits DELAY_MS IDLE_MS
 * Plays each scene in a phase of its name. The last PE is late by the delay, and PE 0 waits for it. */
#include <shmem.h>
#include <shmemx/collector.h>

#include "check.h"

static long static_lock, ready;
static long *heap_locks;
static long *flag; /* Open MPI's tests make no progress, which a put to static data would need */
static int pe, culprit;
static long delay;

static void be_late(void)
{
    if (pe == culprit)
        sleep_ms(delay);
}

static void wait_at_barrier(void)
{
    be_late();
    shmem_barrier_all();
}

static void hold(long *held, long *wanted)
{
    if (pe == culprit) {
        shmem_set_lock(held);
        shmem_long_p(&ready, 1, 0);
        shmem_quiet();
        be_late();
        shmem_clear_lock(held);
    } else if (pe == 0) {
        shmem_long_wait_until(&ready, SHMEM_CMP_EQ, 1);
        ready = 0;
        shmem_set_lock(wanted);
        shmem_clear_lock(wanted);
    }
}

static void lock_contention(void)
{
    hold(&static_lock, &static_lock);
}

static void heap_lock(void)
{
    hold(&heap_locks[1], &heap_locks[1]);
}

static void different_locks(void)
{
    hold(&heap_locks[1], &heap_locks[0]);
}

static void set_flag(long value)
{
    be_late();
    if (pe == culprit)
        shmem_long_p(flag, value, 0);
    shmem_quiet();
}

static void wait_for_signal(void)
{
    set_flag(1);
    if (pe == 0)
        shmem_long_wait_until(flag, SHMEM_CMP_EQ, 1);
}

static void loop_of_tests(void)
{
    set_flag(2);
    while (pe == 0 && !shmem_long_test(flag, SHMEM_CMP_EQ, 2))
        continue;
}

static void tests_between_work(void)
{
    set_flag(3);
    while (pe == 0 && !shmem_long_test(flag, SHMEM_CMP_EQ, 3))
        sleep_ms(2);
}

static void play(const char *name, void (*scene)(void))
{
    shmem_barrier_all();
    pcntr_phase_begin(name);
    scene();
    pcntr_phase_end();
}

#define PLAY(name) play(#name, name)

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 3);
    shmem_init();
    pe = shmem_my_pe();
    culprit = shmem_n_pes() - 1;
    delay = number(argv[1]);
    heap_locks = shmem_calloc(2, sizeof *heap_locks);
    flag = shmem_calloc(1, sizeof *flag);
    PLAY(wait_at_barrier);
    PLAY(lock_contention);
    PLAY(heap_lock);
    PLAY(different_locks);
    PLAY(wait_for_signal);
    PLAY(loop_of_tests);
    PLAY(tests_between_work);
    shmem_barrier_all();
    sleep_ms(number(argv[2]));
    shmem_finalize();
    return 0;
}

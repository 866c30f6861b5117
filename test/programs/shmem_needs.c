/* One long wait of each kind; see scenes.h. */
#include <shmem.h>

#include "scenes.h"

enum { WAITER, BYSTANDER, CULPRIT };

static long delay, *locks, *cells, *sync_words;
static int me;

static void be_late(void)
{
    if (me == CULPRIT)
        sleep_ms(delay);
}

static void both_be_late(void)
{
    if (me != WAITER)
        sleep_ms(delay);
}

static void line_up(void)
{
    shmem_sync_all();
}

static void barrier(void)
{
    be_late();
    shmem_barrier_all();
}

static void active_set(void)
{
    both_be_late();
    if (me != BYSTANDER)
        shmem_barrier(WAITER, 1, 2, sync_words);
}

static void broadcast(void)
{
    both_be_late();
    shmem_broadcast64(cells, cells + 1, 1, CULPRIT, 0, 0, 3, sync_words + SHMEM_SYNC_SIZE);
}

static void lock(void)
{
    long *own = &locks[me == BYSTANDER];
    if (me != WAITER)
        shmem_set_lock(own);
    shmem_barrier_all();
    both_be_late();
    if (me == WAITER)
        shmem_set_lock(own);
    shmem_clear_lock(own);
}

static const struct scene scenes[] = {SCENE(barrier), SCENE(active_set), SCENE(broadcast), SCENE(lock)};

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    delay = number(argv[1]);
    shmem_init();
    me = shmem_my_pe();
    be_late();
    locks = shmem_calloc(2, sizeof *locks);
    cells = shmem_calloc(2, sizeof *cells);
    sync_words = shmem_malloc(sizeof *sync_words * 2 * SHMEM_SYNC_SIZE);
    for (int at = 0; at < 2 * SHMEM_SYNC_SIZE; at++)
        sync_words[at] = SHMEM_SYNC_VALUE;
    play_scenes(scenes, sizeof scenes / sizeof *scenes, argv + 2, line_up);
    shmem_finalize();
    return 0;
}

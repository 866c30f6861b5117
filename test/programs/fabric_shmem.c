/* fabric_shmem MODE NUMBER [LEVEL]: traffic for the fabric layer on an OpenSHMEM. It knows nothing of
 * pcntr. LEVEL is the thread level, from 0 to 3.
 *
 *   known N    N rounds of known operations at the next PE, on the default, a private and a serialized context. Prints
 *              what the runtime's own getters say at the end, where it has them
 *   stress MS  four threads make bursts of puts and gets and a quiet for MS, while contexts come and go. Prints the PE
 *              and how many of each it made
 *   gentle MS  the same, with all threads on the default context
 */
#include <pthread.h>
#include <shmem.h>
#include <shmemx.h>

#include "check.h"

enum { LARGE = 8192, MEDIUM = 1024, THREADS = 4, BURST = 16 };

static char memory[THREADS][LARGE];
static char *heap;
static long counter, pairs;
static int me, next, is_gentle;
static long amount;

static void print_getters(const char *name, shmem_ctx_t context)
{
#ifdef WITH_GETTERS
    shmemx_pcntr_t own;
    shmemx_pcntr_get_all(context, &own);
    printf("%d %s %lu %lu %lu %lu %lu\n", me, name, own.pending_put, own.completed_put, own.pending_get,
           own.completed_get, own.target);
    fflush(stdout);
#else
    (void)name;
    (void)context;
#endif
}

static void make_traffic(shmem_ctx_t context, long count)
{
    static char source[LARGE], fetched[64];
    for (long done = 0; done < count; done++) {
        shmem_ctx_putmem_nbi(context, memory[0], source, 8, next);
        shmem_ctx_putmem(context, memory[0], source, MEDIUM, next);
        shmem_ctx_putmem_nbi(context, memory[1], source, LARGE, next);
        shmem_ctx_getmem_nbi(context, fetched, memory[2], 64, next);
        shmem_ctx_long_atomic_add(context, &counter, 1, next);
        shmem_ctx_long_atomic_fetch_add(context, &counter, 1, next);
    }
    shmem_ctx_quiet(context);
}

static void known(void)
{
    shmem_ctx_t private, serialized;
    CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_PRIVATE, &private), 0);
    CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_SERIALIZED, &serialized), 0);
    make_traffic(SHMEM_CTX_DEFAULT, amount);
    make_traffic(private, 2 * amount);
    make_traffic(serialized, 3 * amount);
    print_getters("ctx:1", private);
    print_getters("ctx:2", serialized);
    shmem_ctx_destroy(private);
    shmem_ctx_destroy(serialized);
    shmem_barrier_all();
    CHECK_EQUAL(counter, 12 * amount);
    shmem_quiet();
    print_getters("default", SHMEM_CTX_DEFAULT);
}

static void *work(void *argument)
{
    char *remote = argument;
    long values[BURST] = {0}, fetched[BURST];
    shmem_ctx_t context = SHMEM_CTX_DEFAULT;
    if (!is_gentle && remote >= heap + 2 * LARGE)
        CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context), 0);
    double end = seconds_now() + 0.5e-3 * (double)amount;
    do {
        for (int slot = 0; slot < BURST; slot++) {
            shmem_ctx_putmem_nbi(context, remote + 8 * slot, &values[slot], 8, next);
            shmem_ctx_getmem_nbi(context, &fetched[slot], remote + 8 * (BURST + slot), 8, next);
        }
        shmem_ctx_quiet(context);
        __atomic_fetch_add(&pairs, BURST, __ATOMIC_RELAXED);
    } while (seconds_now() < end);
    if (context != SHMEM_CTX_DEFAULT)
        shmem_ctx_destroy(context);
    return NULL;
}

static void stress(void)
{
    pthread_t threads[THREADS];
    /* In a new context of Open MPI 4.1, a quiet can return before operations on static memory have completed. */
    heap = shmem_malloc(THREADS * LARGE);
    for (int wave = 0; wave < 2; wave++) {
        for (int index = 0; index < THREADS; index++)
            CHECK_EQUAL(pthread_create(&threads[index], NULL, work, heap + index * LARGE), 0);
        for (int index = 0; index < THREADS; index++)
            pthread_join(threads[index], NULL);
    }
    printf("%d %ld\n", me, pairs);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    static const int levels[] = {SHMEM_THREAD_SINGLE, SHMEM_THREAD_FUNNELED, SHMEM_THREAD_SERIALIZED,
                                 SHMEM_THREAD_MULTIPLE};
    int level = levels[argc > 3 ? number(argv[3]) & 3 : 3], provided;
    CHECK_EQUAL(shmem_init_thread(level, &provided), 0);
    CHECK_EQUAL(provided, level);
    me = shmem_my_pe();
    next = (me + 1) % shmem_n_pes();
    amount = number(argv[2]);
    is_gentle = is(argv[1], "gentle");
    if (is(argv[1], "known"))
        known();
    else
        stress();
    shmem_finalize();
    return 0;
}

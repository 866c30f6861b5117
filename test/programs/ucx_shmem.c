/* ucx_shmem MODE NUMBER: traffic between two PEs, for the UCX tap. It knows nothing of pcntr.
 *
 *   heap N, static N  N puts of 8 bytes to that memory, and a barrier after every 128
 *   contexts N        three contexts, one after another. The k-th makes k * N puts of 8 bytes and gets of 16
 *   drain N           PE 0 starts N gets of 1 MiB and sleeps before it completes them
 *   wait MS           PE 0 gets from static memory of PE 1, which computes for MS, and prints the seconds it waited
 */
#include <shmem.h>

#include "check.h"

enum { MEBIBYTE = 1 << 20 };

static long words[8];
static int me, other;

static void put_often(long *remote, long count)
{
    for (long done = 1; done <= count; done++) {
        shmem_long_put_nbi(&remote[done % 8], words, 1, other);
        if (done % 128 == 0)
            shmem_barrier_all();
    }
}

static void contexts(long *heap, long count)
{
    for (int k = 1; k <= 3; k++) {
        shmem_ctx_t context;
        long fetched[2];
        CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_SERIALIZED, &context), 0);
        for (long done = 0; done < k * count; done++) {
            shmem_ctx_long_put_nbi(context, heap, words, 1, other);
            shmem_ctx_long_get_nbi(context, fetched, heap + 2, 2, other);
        }
        shmem_ctx_quiet(context);
        shmem_ctx_destroy(context);
    }
}

static void drain(const char *remote, long count)
{
    char *local = malloc(MEBIBYTE);
    CHECK(local);
    shmem_getmem(local, remote, 8, other);
    shmem_barrier_all();
    for (long done = 0; me == 0 && done < count; done++)
        shmem_getmem_nbi(local, remote, MEBIBYTE, other);
    sleep_ms(100);
    shmem_quiet();
    free(local);
}

static void wait_for_target(long ms)
{
    shmem_long_g(words, other);
    shmem_barrier_all();
    double start = seconds_now();
    while (me == 1 && seconds_now() - start < 1.1e-3 * (double)ms)
        continue;
    if (me == 1)
        return;
    sleep_ms(ms / 10);
    start = seconds_now();
    shmem_long_g(words, other);
    printf("%.6f\n", seconds_now() - start);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    shmem_init();
    me = shmem_my_pe();
    other = 1 - me;
    void *heap = shmem_calloc(MEBIBYTE, 1);
    shmem_barrier_all();
    if (is(argv[1], "contexts"))
        contexts(heap, number(argv[2]));
    else if (is(argv[1], "drain"))
        drain(heap, number(argv[2]));
    else if (is(argv[1], "wait"))
        wait_for_target(number(argv[2]));
    else
        put_often(is(argv[1], "heap") ? heap : words, number(argv[2]));
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}

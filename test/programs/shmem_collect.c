/* A program that chooses what is sampled: the default context and one of two others, from start to stop, twice. */
#include <shmemx/collector.h>

#include "check.h"

static long remote, local;

static void put(shmem_ctx_t ctx, int times)
{
    while (times-- > 0)
        shmem_ctx_long_put_nbi(ctx, &remote, &local, 1, (shmem_my_pe() + 1) % shmem_n_pes());
    shmem_ctx_quiet(ctx);
}

int main(void)
{
    CHECK_EQUAL(start_collect(), PCNTR_ESTATE);
    shmem_init();
    shmem_ctx_t registered, ignored;
    CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_SERIALIZED, &registered), 0);
    CHECK_EQUAL(shmem_ctx_create(0, &ignored), 0);
    CHECK_EQUAL(register_context(registered), PCNTR_SUCCESS);

    CHECK_EQUAL(start_collect(), PCNTR_SUCCESS);
    put(SHMEM_CTX_DEFAULT, 1);
    put(registered, 20);
    put(ignored, 300);
    CHECK_EQUAL(remove_context(registered), PCNTR_SUCCESS);
    put(registered, 4000);
    CHECK_EQUAL(stop_collect(), PCNTR_SUCCESS);

    CHECK_EQUAL(start_collect(), PCNTR_SUCCESS);
    put(SHMEM_CTX_DEFAULT, 1);
    CHECK_EQUAL(stop_collect(), PCNTR_SUCCESS);
    put(SHMEM_CTX_DEFAULT, 5);

    shmem_barrier_all();
    shmem_ctx_destroy(registered);
    shmem_ctx_destroy(ignored);
    shmem_finalize();
    return 0;
}

/* Checks, through the getters, which calls complete what. */
#include <shmemx/collector.h>
#include <shmemx/pcntr.h>

#include "counters.h"

static long remote[8], local[8], lock, flag = 1;
static int next;

static pcntr_counters_t read_counters(shmem_ctx_t ctx)
{
    pcntr_counters_t counters;
    CHECK_EQUAL(shmemx_pcntr_read(ctx, PCNTR_LAYER_CALL, &counters), PCNTR_SUCCESS);
    return counters;
}

static void leave_pending(shmem_ctx_t ctx)
{
    shmem_ctx_long_put_nbi(ctx, &remote[0], &local[0], 1, next);
    shmem_ctx_long_put_nbi(ctx, &remote[1], &local[0], 1, next);
    shmem_ctx_long_get_nbi(ctx, &local[1], &remote[2], 1, next);
}

static void default_context(void)
{
    shmem_long_p(&remote[0], 1, next);
    shmem_long_atomic_fetch_add(&remote[3], 1, next);
    EXPECT_PENDING(SHMEM_CTX_DEFAULT, 0, 0, 1);
    leave_pending(SHMEM_CTX_DEFAULT);
    shmem_fence();
    shmem_sync_all();
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
    shmem_set_lock(&lock);
    EXPECT_PENDING(SHMEM_CTX_DEFAULT, 2, 1, 3);
    shmem_clear_lock(&lock);
    EXPECT_PENDING(SHMEM_CTX_DEFAULT, 0, 0, 0);

    leave_pending(SHMEM_CTX_DEFAULT);
    shmem_quiet();
    EXPECT_PENDING(SHMEM_CTX_DEFAULT, 0, 0, 0);
    leave_pending(SHMEM_CTX_DEFAULT);
    shmem_barrier_all();
    EXPECT_PENDING(SHMEM_CTX_DEFAULT, 0, 0, 0);
    leave_pending(SHMEM_CTX_DEFAULT);
    void *block = shmem_malloc(64);
    EXPECT_PENDING(SHMEM_CTX_DEFAULT, 0, 0, 0);
    shmem_free(block);
    /* The lock's and the barriers' own transfers are not the program's. */
    EXPECT_ISSUED(SHMEM_CTX_DEFAULT, 9, 5, 72, 40);
}

static void other_contexts(void)
{
    shmem_ctx_t first, second;
    CHECK_EQUAL(shmem_ctx_create(0, &first), 0);
    CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_PRIVATE, &second), 0);
    leave_pending(first);
    leave_pending(second);
    shmem_quiet();
    shmem_barrier_all();
    shmem_ctx_fence(first);
    EXPECT_PENDING(first, 2, 1, 2);
    shmem_ctx_quiet(first);
    EXPECT_PENDING(first, 0, 0, 0);
    EXPECT_PENDING(second, 2, 1, 2);
    shmem_ctx_destroy(second);

    pcntr_counters_t counters;
    CHECK_EQUAL(shmemx_pcntr_read(second, PCNTR_LAYER_CALL, &counters), PCNTR_ECONTEXT);
    /* Left for finalize to complete. */
    shmem_ctx_long_put_nbi(first, &remote[0], &local[0], 1, next);
    shmem_barrier_all();
}

static void getters(void)
{
    uint64_t issued, completed, target;
    shmemx_pcntr_t all;
    CHECK_EQUAL(shmemx_pcntr_get_issued_read(SHMEM_CTX_DEFAULT, &issued), PCNTR_SUCCESS);
    CHECK_EQUAL(shmemx_pcntr_get_completed_read(SHMEM_CTX_DEFAULT, &completed), PCNTR_SUCCESS);
    CHECK_EQUAL(shmemx_pcntr_get_all(SHMEM_CTX_DEFAULT, &all), PCNTR_SUCCESS);
    CHECK(issued == completed && issued == all.pending_get && completed == all.completed_get);
    CHECK_EQUAL(shmemx_pcntr_get_issued_write(SHMEM_CTX_DEFAULT, &issued), PCNTR_SUCCESS);
    CHECK_EQUAL(shmemx_pcntr_get_completed_write(SHMEM_CTX_DEFAULT, &completed), PCNTR_SUCCESS);
#if PCNTR_RUNTIME_HAS_GETTERS
    CHECK(issued >= 9 && completed >= 9 && issued == all.pending_put);
    int result = shmemx_pcntr_get_completed_target(&target);
    CHECK(result == PCNTR_EUNKNOWN || (result == PCNTR_SUCCESS && target > 0));
#else
    CHECK(issued == 9 && completed == 9 && all.pending_put == 9 && all.pending_get == 5);
    CHECK_EQUAL(shmemx_pcntr_get_completed_target(&target), PCNTR_EUNKNOWN);
    CHECK(all.target == PCNTR_TARGET_UNKNOWN);
#endif
    CHECK(!(read_counters(SHMEM_CTX_DEFAULT).known & PCNTR_KNOWN_TARGET));
}

static void bad_arguments(void)
{
    uint64_t value = 7;
    pcntr_counters_t counters;
    shmem_ctx_t bogus = (shmem_ctx_t)&value;
    CHECK_EQUAL(shmemx_pcntr_get_issued_write(SHMEM_CTX_DEFAULT, NULL), PCNTR_EINVAL);
    CHECK_EQUAL(shmemx_pcntr_get_completed_target(NULL), PCNTR_EINVAL);
    CHECK_EQUAL(shmemx_pcntr_get_all(SHMEM_CTX_DEFAULT, NULL), PCNTR_EINVAL);
    CHECK_EQUAL(shmemx_pcntr_read(SHMEM_CTX_DEFAULT, (pcntr_layer_t)9, &counters), PCNTR_EINVAL);
    CHECK_EQUAL(shmemx_pcntr_get_issued_write(bogus, &value), PCNTR_ECONTEXT);
    CHECK_EQUAL(shmemx_pcntr_get_issued_write(NULL, &value), PCNTR_ECONTEXT);
    CHECK_EQUAL(register_context(bogus), PCNTR_ECONTEXT);
    CHECK_EQUAL(remove_context(NULL), PCNTR_ECONTEXT);
    CHECK_EQUAL(pcntr_phase_begin(NULL), PCNTR_EINVAL);
    CHECK_EQUAL(pcntr_phase_end(), PCNTR_ESTATE);
    CHECK_EQUAL(value, 7);
}

int main(void)
{
    uint64_t value;
    CHECK_EQUAL(shmemx_pcntr_get_issued_write(SHMEM_CTX_DEFAULT, &value), PCNTR_ESTATE);
    shmem_init();
    next = (shmem_my_pe() + 1) % shmem_n_pes();
    default_context();
    getters();
    bad_arguments();
    other_contexts();
    shmem_finalize();
    CHECK_EQUAL(shmemx_pcntr_get_issued_write(SHMEM_CTX_DEFAULT, &value), PCNTR_ESTATE);
    return 0;
}

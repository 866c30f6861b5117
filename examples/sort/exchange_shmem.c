#include "../common/job_shmem.h"
#include "exchange.h"

#include <sched.h>

static struct inbox *inbox;
static long *all_offsets; /* symmetric, because shmem_test takes nothing else */
static shmem_ctx_t contexts[MAX_LANES];
static int lane_count;

static void send_blocking(shmem_ctx_t ctx, const struct bucket *buckets, int count)
{
    for (const struct bucket *b = buckets; b < buckets + count; b++) {
        long offset = shmem_ctx_long_atomic_fetch_add(ctx, &inbox->filled, b->count, b->peer);
        shmem_ctx_uint32_put(ctx, inbox->keys + offset, b->keys, b->count, b->peer);
    }
}

static void send_nb_put(shmem_ctx_t ctx, const struct bucket *buckets, int count)
{
    for (const struct bucket *b = buckets; b < buckets + count; b++) {
        long offset = shmem_ctx_long_atomic_fetch_add(ctx, &inbox->filled, b->count, b->peer);
        shmem_ctx_uint32_put_nbi(ctx, inbox->keys + offset, b->keys, b->count, b->peer);
    }
}

#if HAVE_OPENSHMEM_1_5
static void send_nb_all(shmem_ctx_t ctx, const struct bucket *buckets, int count)
{
    for (const struct bucket *b = buckets; b < buckets + count; b++)
        shmem_ctx_long_atomic_fetch_add_nbi(ctx, &all_offsets[b->peer], &inbox->filled, b->count, b->peer);
    shmem_ctx_quiet(ctx);
    for (const struct bucket *b = buckets; b < buckets + count; b++)
        shmem_ctx_uint32_put_nbi(ctx, inbox->keys + all_offsets[b->peer], b->keys, b->count, b->peer);
}

/* The standard promises a fetched value only after a quiet, but on Sandia OpenSHMEM it can be seen to arrive. Test for
 * it: shmem_wait_until may sleep until another PE next writes here, and a reply does not wake it. */
static void send_pipelined(shmem_ctx_t ctx, const struct bucket *buckets, int count)
{
    for (const struct bucket *b = buckets; b < buckets + count; b++) {
        all_offsets[b->peer] = -1;
        shmem_ctx_long_atomic_fetch_add_nbi(ctx, &all_offsets[b->peer], &inbox->filled, b->count, b->peer);
    }
    for (const struct bucket *b = buckets; b < buckets + count; b++) {
        while (!shmem_long_test(&all_offsets[b->peer], SHMEM_CMP_GE, 0))
            sched_yield();
        shmem_ctx_uint32_put_nbi(ctx, inbox->keys + all_offsets[b->peer], b->keys, b->count, b->peer);
    }
}
#endif

static void (*const senders[PIPELINED + 1])(shmem_ctx_t, const struct bucket *, int) = {
    [BLOCKING] = send_blocking,
    [NB_PUT] = send_nb_put,
#if HAVE_OPENSHMEM_1_5
    [NB_ALL] = send_nb_all,
    [PIPELINED] = send_pipelined,
#endif
};

void exchange_send(enum method method, int lane, const struct bucket *buckets, int count)
{
    senders[method](contexts[lane], buckets, count);
    shmem_ctx_quiet(contexts[lane]);
}

void exchange_barrier(void)
{
    shmem_barrier_all();
}

struct inbox *exchange_open(enum method method, int lanes, long capacity)
{
    if (!senders[method])
        job_refuse("this variant needs the non-blocking atomics of OpenSHMEM 1.5, and this library has version %d.%d; "
                   "use Sandia OpenSHMEM, or sort-mpi",
                   SHMEM_MAJOR_VERSION, SHMEM_MINOR_VERSION);
    inbox = job_symmetric(1, sizeof *inbox + capacity * sizeof *inbox->keys);
    all_offsets = job_symmetric(job_pes(), sizeof *all_offsets);
    lane_count = lanes;
    contexts[0] = SHMEM_CTX_DEFAULT;
    int failures = 0;
    for (int lane = 0; lanes > 1 && lane < lanes; lane++)
        failures += shmem_ctx_create(SHMEM_CTX_SERIALIZED, &contexts[lane]) != 0;
    if (job_reduce(JOB_SUM, failures))
        job_refuse("the library cannot make %d contexts on each PE", lanes);
    return inbox;
}

void exchange_close(void)
{
    for (int lane = 0; lane_count > 1 && lane < lane_count; lane++)
        shmem_ctx_destroy(contexts[lane]);
    shmem_free(all_offsets);
    shmem_free(inbox);
}

/* shmem_random SEED ROUNDS STATUS: a random mix of transfers, atomics, locks and collectives, on contexts that come and
 * go. random.h says what it prints. Each origin has a slot of its own at each target for each step of a round, so no
 * two operations conflict and the data is the same in every run. */
#include <shmem.h>
#include <shmemx/pcntr.h>

#include "random.h"

enum { CONTEXTS = 3, HEAP_LONGS = MOST_PES * STEPS * SLOT_LONGS };
enum completion { AT_ONCE, AT_QUIET };

/* The first is the default context. */
static struct context {
    shmem_ctx_t handle;
    struct traffic issued;
    uint64_t completed[2], delivered;
} contexts[CONTEXTS];

static struct symmetric {
    long slots[HEAP_LONGS];
    long lock, visits, mine[MOST_PES], result[MOST_PES];
    long work[MOST_PES + SHMEM_REDUCE_MIN_WRKDATA_SIZE], sync[SHMEM_SYNC_SIZE];
} * heap;

static long outgoing[STEPS][SLOT_LONGS], incoming[STEPS][SLOT_LONGS];
static int pes;

static void compare(void)
{
    __typeof__(shmemx_pcntr_read) *read_live = dlsym(RTLD_DEFAULT, "shmemx_pcntr_read");
    for (const struct context *context = contexts; read_live && context < contexts + CONTEXTS; context++) {
        pcntr_counters_t live;
        CHECK_EQUAL(read_live(context->handle, PCNTR_LAYER_CALL, &live), PCNTR_SUCCESS);
        compare_live(&live, &context->issued, context->completed, context->delivered);
    }
}

static void issued(struct context *context, int target, enum direction direction, size_t bytes, enum completion when)
{
    count_transfer(&context->issued, target, direction, bytes);
    context->completed[direction] += when == AT_ONCE;
    compare();
}

static void quieted(struct context *context)
{
    context->completed[WRITE] = context->delivered = context->issued.operations[WRITE];
    context->completed[READ] = context->issued.operations[READ];
    compare();
}

static void barrier(void)
{
    COUNTED(shmem_barrier_all, );
    quieted(contexts);
}

/* Calls the form without a context for the default one. */
#define ON(context, name, ...)                                                                                         \
    ((context) == contexts ? COUNTED(shmem_##name, __VA_ARGS__)                                                        \
                           : COUNTED(shmem_ctx_##name, (context)->handle, __VA_ARGS__))

static void write_to(struct context *on, int pe, long *far, const long *out)
{
    size_t count = (size_t)draw_count(&alone, SLOT_LONGS), few = (size_t)draw_count(&alone, 8), bytes = sizeof(long);
    enum completion when = AT_ONCE;
    switch (draw(&alone, 11)) {
    case 0:
        ON(on, putmem, far, out, count, pe);
        bytes = count;
        break;
    case 1:
        ON(on, long_put, far, out, count, pe);
        bytes *= count;
        break;
    case 2:
        ON(on, long_put_nbi, far, out, count, pe);
        bytes *= count;
        when = AT_QUIET;
        break;
    case 3:
        ON(on, put32_nbi, far, out, count, pe);
        bytes = 4 * count;
        when = AT_QUIET;
        break;
    case 4:
        ON(on, put128, far, out, few, pe);
        bytes = 16 * few;
        break;
    case 5:
        ON(on, short_p, (short *)far, (short)*out, pe);
        bytes = sizeof(short);
        break;
    case 6:
        ON(on, long_iput, far, out, 3, 2, few, pe);
        bytes *= few;
        break;
    case 7:
        ON(on, long_atomic_add, far, *out, pe);
        break;
    case 8:
        ON(on, int_atomic_inc, (int *)far, pe);
        bytes = sizeof(int);
        break;
    case 9:
        ON(on, ulong_atomic_xor, (unsigned long *)far, (unsigned long)*out, pe);
        break;
    default:
        ON(on, long_atomic_set, far, *out, pe);
    }
    issued(on, pe, WRITE, bytes, when);
}

/* No 32-bit compare-and-swap, in which Open MPI 4.1 overwrites its own stack. */
static void read_from(struct context *on, int pe, long *far, long *in)
{
    size_t count = (size_t)draw_count(&alone, SLOT_LONGS), few = (size_t)draw_count(&alone, 8), bytes = sizeof(long);
    enum completion when = AT_ONCE;
    switch (draw(&alone, 10)) {
    case 0:
        ON(on, getmem, in, far, count, pe);
        bytes = count;
        break;
    case 1:
        ON(on, long_get_nbi, in, far, count, pe);
        bytes *= count;
        when = AT_QUIET;
        break;
    case 2:
        ON(on, get16_nbi, in, far, count, pe);
        bytes = 2 * count;
        when = AT_QUIET;
        break;
    case 3:
        *in = ON(on, int_g, (int *)far, pe);
        bytes = sizeof(int);
        break;
    case 4:
        ON(on, iget64, in, far, 2, 3, few, pe);
        bytes = 8 * few;
        break;
    case 5:
        *in = ON(on, long_atomic_fetch, far, pe);
        break;
    case 6:
        *in = ON(on, long_atomic_fetch_add, far, (long)count, pe);
        break;
    case 7:
        *in = ON(on, long_atomic_fetch_inc, far, pe);
        break;
    case 8:
        *in = ON(on, long_atomic_swap, far, (long)count, pe);
        break;
    default:
        *in = ON(on, long_atomic_compare_swap, far, 0, (long)count, pe);
    }
    issued(on, pe, READ, bytes, when);
}

static void quiet(struct context *context)
{
    if (context == contexts)
        COUNTED(shmem_quiet, );
    else
        COUNTED(shmem_ctx_quiet, context->handle);
    quieted(context);
}

static void transfers(void)
{
    memset(incoming, 0, sizeof incoming);
    for (int step = draw(&alone, STEPS); step < STEPS; step++) {
        struct context *context = &contexts[draw(&alone, CONTEXTS)];
        long *far = heap->slots + (ptrdiff_t)(this_pe * STEPS + step) * SLOT_LONGS;
        int pe = draw(&alone, pes), then = draw(&alone, 8);
        fill(outgoing[step], SLOT_LONGS);
        if (draw(&alone, 2))
            write_to(context, pe, far, outgoing[step]);
        else
            read_from(context, pe, far, incoming[step]);
        if (then == 0)
            quiet(context);
        else if (then == 1)
            COUNTED(shmem_ctx_fence, context->handle);
    }
    if (draw(&together, 4) == 0)
        COUNTED(shmem_sync_all, );
    compare();
    for (int index = 1; index < CONTEXTS; index++)
        quiet(&contexts[index]);
    barrier();
    digest(incoming, sizeof incoming);
}

static void visit_under_lock(void)
{
    COUNTED(shmem_set_lock, &heap->lock);
    long visits = COUNTED(shmem_long_g, &heap->visits, 0);
    issued(contexts, 0, READ, sizeof visits, AT_ONCE);
    COUNTED(shmem_long_p, &heap->visits, visits + 1, 0);
    issued(contexts, 0, WRITE, sizeof visits, AT_ONCE);
    COUNTED(shmem_clear_lock, &heap->lock);
    quieted(contexts);
}

static void run_collective(void)
{
    fill(heap->mine, MOST_PES);
    barrier();
    switch (draw(&together, 3)) {
    case 0:
        COUNTED(shmem_long_sum_to_all, heap->result, heap->mine, MOST_PES, 0, 0, pes, heap->work, heap->sync);
        break;
    case 1:
        COUNTED(shmem_broadcast64, heap->result, heap->mine, 2, draw(&together, pes), 0, 0, pes, heap->sync);
        break;
    default:
        COUNTED(shmem_fcollect64, heap->result, heap->mine, 1, 0, 0, pes, heap->sync);
    }
    digest(heap->result, sizeof heap->result);
}

/* With an option, because Open MPI 4.1 uses only those again. */
static void make_context(struct context *context)
{
    *context = (struct context){0};
    CHECK_EQUAL(COUNTED(shmem_ctx_create, SHMEM_CTX_SERIALIZED, &context->handle), 0);
}

static void run_round(void)
{
    int choice = draw(&together, 10);
    if (choice < 6) {
        transfers();
    } else if (choice == 6) {
        visit_under_lock();
    } else if (choice == 7) {
        run_collective();
    } else if (choice == 8) {
        void *block = COUNTED(shmem_malloc, (size_t)draw_count(&together, 4096));
        COUNTED(shmem_free, block);
        quieted(contexts);
    } else {
        struct context *context = &contexts[1 + draw(&alone, CONTEXTS - 1)];
        COUNTED(shmem_ctx_destroy, context->handle);
        make_context(context);
    }
}

int main(int argc, char **argv)
{
    int rounds = read_arguments(argc, argv);
    shmem_init();
    this_pe = shmem_my_pe();
    pes = shmem_n_pes();
    heap = COUNTED(shmem_malloc, sizeof *heap);
    CHECK(heap && pes <= MOST_PES);
    memset(heap, 0, sizeof *heap);
    for (int index = 0; index < SHMEM_SYNC_SIZE; index++)
        heap->sync[index] = SHMEM_SYNC_VALUE;
    contexts[0].handle = SHMEM_CTX_DEFAULT;
    for (int index = 1; index < CONTEXTS; index++)
        make_context(&contexts[index]);
    barrier();

    for (int round = 0; round < rounds; round++) {
        begin_round(round);
        run_round();
    }
    barrier();
    digest(heap->slots, sizeof heap->slots);
    digest(&heap->visits, sizeof heap->visits);
    for (int index = 1; index < CONTEXTS; index++)
        COUNTED(shmem_ctx_destroy, contexts[index].handle);
    print_counts();
    shmem_finalize();
    return exit_status(pes);
}

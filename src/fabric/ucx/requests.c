#include "fabric/ucx/requests.h"

#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"

enum { STRIPE_BITS = 6, STRIPES = 1 << STRIPE_BITS };

/* A request between its call's return and its callback. On a shared worker, either can come first. */
struct followed {
    struct pcntr_ucx_worker *worker; /* NULL if the callback came first */
    enum pcntr_ucx_kind kind;
    uint64_t claimed;
    bool failed;
    bool is_freed; /* by the runtime, which thereby cancelled its own callback */
    struct followed *next_spare;
};

/* Many locks, so that threads with workers of their own seldom meet. */
static struct stripe {
    _Alignas(PCNTR_CACHE_LINE) pthread_mutex_t lock;
    struct pcntr_map requests;
    size_t size;            /* of `requests`, to read without the lock */
    struct followed *spare; /* so that threads do not meet at the heap either */
} stripes[STRIPES] = {[0 ... STRIPES - 1] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

static PCNTR_THREAD_LOCAL void *awaited_send;

PCNTR_INLINE struct stripe *stripe_of(const void *request)
{
    return &stripes[(uint32_t)((uint32_t)(uintptr_t)request * 0x85ebca6bU) >> (32 - STRIPE_BITS)];
}

static struct stripe *lock_stripe(const void *request)
{
    struct stripe *stripe = stripe_of(request);
    pthread_mutex_lock(&stripe->lock);
    return stripe;
}

static void unlock_stripe(struct stripe *stripe)
{
    PCNTR_STORE(stripe->size, stripe->requests.size);
    pthread_mutex_unlock(&stripe->lock);
}

static struct followed *take_spare(struct stripe *stripe)
{
    struct followed *spare = stripe->spare;
    if (!spare)
        return pcntr_allocate(sizeof *spare);
    stripe->spare = spare->next_spare;
    return spare;
}

/* The first to arrive leaves its part and gets false. The second gets true, and the first one's part. */
static bool meet(const void *request, struct followed own, struct followed *other)
{
    struct stripe *stripe = lock_stripe(request);
    struct followed *kept = pcntr_map_get(&stripe->requests, (uintptr_t)request);
    bool is_second = kept && !kept->worker != !own.worker;
    if (is_second) {
        *other = *kept;
        pcntr_map_remove(&stripe->requests, (uintptr_t)request);
        kept->next_spare = stripe->spare;
        stripe->spare = kept;
    } else if ((kept || (kept = take_spare(stripe))) && pcntr_map_put(&stripe->requests, (uintptr_t)request, kept)) {
        *kept = own;
    } else {
        pcntr_free(kept);
        pcntr_warn_out_of_memory();
    }
    unlock_stripe(stripe);
    return is_second;
}

void pcntr_ucx_follow(void *request, struct pcntr_ucx_worker *worker, enum pcntr_ucx_kind kind, uint64_t claimed)
{
    struct followed end;
    if (meet(request, (struct followed){.worker = worker, .kind = kind, .claimed = claimed}, &end))
        pcntr_ucx_count_end(worker, kind, claimed, end.failed);
}

static __attribute__((noinline)) void complete(void *request, ucs_status_t status, void *user_data, int slot)
{
    struct followed start = {0};
    if (meet(request, (struct followed){.failed = status != UCS_OK}, &start))
        pcntr_ucx_count_end(start.worker, start.kind, start.claimed, status != UCS_OK);
    if (slot && !start.is_freed)
        PCNTR_LOAD(pcntr_ucx_chains[slot].runtimes)(request, status, user_data);
}

#define EACH_SLOT(DO)                                                                                                  \
    DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) DO(12) DO(13) DO(14) DO(15)
#define DEFINE(slot)                                                                                                   \
    void pcntr_ucx_callback_##slot(void *request, ucs_status_t status, void *user_data)                                \
    {                                                                                                                  \
        complete(request, status, user_data, slot);                                                                    \
    }
#define CHAIN(slot) {.own = pcntr_ucx_callback_##slot},
EACH_SLOT(DEFINE)

struct pcntr_ucx_chain pcntr_ucx_chains[PCNTR_UCX_CALLBACKS] = {EACH_SLOT(CHAIN)};

static void *real_free, *real_check;

/* Freeing a pending request cancels its callback, and releasing it does not. So a request that has the tap's callback
 * is released, and the tap does the cancelling. */
static __attribute__((noinline)) void free_slowly(void *request)
{
    bool keeps_callback = false;
    if (PCNTR_LOAD(stripe_of(request)->size) && REAL(ucp_request_check_status)(request) == UCS_INPROGRESS) {
        struct stripe *stripe = lock_stripe(request);
        struct followed *followed = pcntr_map_get(&stripe->requests, (uintptr_t)request);
        if (followed && followed->worker)
            keeps_callback = followed->is_freed = true;
        unlock_stripe(stripe);
    }
    if (keeps_callback)
        REAL(ucp_request_release)(request);
    else
        PCNTR_UCX_REAL_IN(real_free, ucp_request_free, pcntr_ucx_no_status)(request);
}

WRAPPER(ucp_request_free) void wrap_ucp_request_free(void *request)
{
    __typeof__(&ucp_request_free) real = PCNTR_LOAD(real_free);
    (PCNTR_LIKELY(real && !PCNTR_LOAD(stripe_of(request)->size)) ? real : free_slowly)(request);
}

void pcntr_ucx_await_send(void *request)
{
    if (awaited_send)
        pcntr_sends_miss_completions(&pcntr_ucx_sends);
    awaited_send = request;
}

static __attribute__((noinline)) ucs_status_t check_slowly(void *request)
{
    ucs_status_t status = PCNTR_UCX_REAL_IN(real_check, ucp_request_check_status, pcntr_ucx_no_status)(request);
    if (status != UCS_INPROGRESS && request && request == awaited_send) {
        awaited_send = NULL;
        pcntr_sends_completed(&pcntr_ucx_sends, 1);
    }
    return status;
}

WRAPPER(ucp_request_check_status) ucs_status_t wrap_ucp_request_check_status(void *request)
{
    __typeof__(&ucp_request_check_status) real = PCNTR_LOAD(real_check);
    return PCNTR_LIKELY(real && request != awaited_send) ? real(request) : check_slowly(request);
}

void pcntr_ucx_requests_forget(const struct pcntr_ucx_worker *worker)
{
    for (struct stripe *stripe = stripes; stripe < stripes + STRIPES; stripe++) {
        pthread_mutex_lock(&stripe->lock);
        struct pcntr_map *requests = &stripe->requests;
        for (size_t at = 0; requests->size && at <= requests->mask; at++) {
            /* Removing one can move another into its cell. */
            for (struct followed *each; (each = requests->cells[at].value) && each->worker == worker; pcntr_free(each))
                pcntr_map_remove(requests, requests->cells[at].key);
        }
        unlock_stripe(stripe);
    }
}

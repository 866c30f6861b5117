#include "fabric/ucx/requests.h"

#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"

enum { CALLBACKS = 16, STRIPES = 64 };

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
    struct followed *spare; /* so that threads do not meet at the heap either */
} stripes[STRIPES] = {[0 ... STRIPES - 1] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

/* The runtime's callbacks. Each has a function of the tap's, so the runtime's user data can stay as it is. */
static ucp_send_nbx_callback_t chained[CALLBACKS];

static PCNTR_THREAD_LOCAL void *awaited_send;

static struct stripe *lock_stripe(const void *request)
{
    struct stripe *stripe = &stripes[((uintptr_t)request * UINT64_C(0xd6e8feb86659fd93) >> 32) % STRIPES];
    pthread_mutex_lock(&stripe->lock);
    return stripe;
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
    pthread_mutex_unlock(&stripe->lock);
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
        PCNTR_LOAD(chained[slot])(request, status, user_data);
}

#define EACH_SLOT(DO)                                                                                                  \
    DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) DO(12) DO(13) DO(14) DO(15)
#define DEFINE(slot)                                                                                                   \
    void pcntr_ucx_callback_##slot(void *request, ucs_status_t status, void *user_data)                                \
    {                                                                                                                  \
        complete(request, status, user_data, slot);                                                                    \
    }
#define NAME(slot) pcntr_ucx_callback_##slot,
EACH_SLOT(DEFINE)

ucp_send_nbx_callback_t pcntr_ucx_callback_for(ucp_send_nbx_callback_t runtimes)
{
    static const ucp_send_nbx_callback_t callbacks[CALLBACKS] = {EACH_SLOT(NAME)};
    if (!runtimes)
        return callbacks[0];
    for (int slot = 1; slot < CALLBACKS; slot++) {
        ucp_send_nbx_callback_t held = PCNTR_LOAD(chained[slot]);
        if (!held &&
            __atomic_compare_exchange_n(&chained[slot], &held, runtimes, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            held = runtimes;
        if (held == runtimes)
            return callbacks[slot];
    }
    return NULL;
}

/* Freeing a pending request cancels its callback, and releasing it does not. So a request that has the tap's callback
 * is released, and the tap does the cancelling. */
WRAPPER(ucp_request_free) void wrap_ucp_request_free(void *request)
{
    bool keeps_callback = false;
    if (PCNTR_LOAD(pcntr_ucx_handles)->mask && REAL(ucp_request_check_status)(request) == UCS_INPROGRESS) {
        struct stripe *stripe = lock_stripe(request);
        struct followed *followed = pcntr_map_get(&stripe->requests, (uintptr_t)request);
        if (followed && followed->worker)
            keeps_callback = followed->is_freed = true;
        pthread_mutex_unlock(&stripe->lock);
    }
    if (keeps_callback)
        REAL(ucp_request_release)(request);
    else
        REAL(ucp_request_free)(request);
}

void pcntr_ucx_await_send(void *request)
{
    if (awaited_send)
        pcntr_sends_miss_completions(&pcntr_ucx_sends);
    awaited_send = request;
}

WRAPPER(ucp_request_check_status) ucs_status_t wrap_ucp_request_check_status(void *request)
{
    if (PCNTR_LIKELY(request != awaited_send))
        return REAL(ucp_request_check_status)(request);
    ucs_status_t status = REAL(ucp_request_check_status)(request);
    if (status != UCS_INPROGRESS && request) {
        awaited_send = NULL;
        pcntr_sends_completed(&pcntr_ucx_sends, 1);
    }
    return status;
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
        pthread_mutex_unlock(&stripe->lock);
    }
}

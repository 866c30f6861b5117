#include "fabric/ucx/operation.h"

#include "fabric/ucx/lanes.h"

static void count_send(struct pcntr_ucx_route *route, uint64_t bytes)
{
    struct pcntr_ucx_share *share = route->share;
    if (PCNTR_UNLIKELY(PCNTR_LOAD(route->handle->lanes)))
        pcntr_ucx_lanes_used(route->handle);
    if (PCNTR_UNLIKELY(!share->has_sent)) {
        pcntr_lock();
        pcntr_sums_attach(&pcntr_ucx_sends.sums, &share->sends);
        pcntr_unlock();
        share->has_sent = true;
    }
    pcntr_ucx_route_arm(route, PCNTR_UCX_SEND);
    pcntr_sends_issued(&pcntr_ucx_sends, bytes);
}

static void count_transfer(struct pcntr_ucx_route *route, enum pcntr_ucx_kind kind, uint64_t bytes)
{
    struct pcntr_ucx_share *share = route->share;
    struct pcntr_ucx_worker *worker = share->worker;
    uint64_t epoch = PCNTR_LOAD(share->epoch);
    if (route->epoch != epoch) {
        if (PCNTR_UNLIKELY(PCNTR_LOAD(worker->needs_name)))
            pcntr_ucx_worker_name(worker);
        if (PCNTR_UNLIKELY(PCNTR_LOAD(route->handle->lanes)))
            pcntr_ucx_lanes_used(route->handle);
        pcntr_ucx_route_catch_up(route, epoch);
    }
    if (PCNTR_UNLIKELY(bytes == PCNTR_UNKNOWN)) {
        pcntr_lock();
        pcntr_provenance_missed("the runtime gave UCX a read or write whose size pcntr cannot tell");
        pcntr_unlock();
        bytes = 0;
    }
    pcntr_ucx_count(worker, PCNTR_SUM_BYTES + kind, bytes);
    pcntr_ucx_count(worker, PCNTR_SUM_ISSUED + kind, 1);
    if (kind == PCNTR_UCX_WRITE) {
        pcntr_add(&share->other_writes, 1);
        pcntr_add(&route->writes, 1);
    }
}

static bool is_refusal(ucs_status_t status)
{
    return status == UCS_ERR_NO_RESOURCE || status == UCS_ERR_INVALID_PARAM || status == UCS_ERR_UNSUPPORTED;
}

ucs_status_ptr_t pcntr_ucx_end_slowly(struct pcntr_ucx_route *route, enum pcntr_ucx_kind kind, uint64_t amount,
                                      enum pcntr_ucx_ending ending, ucs_status_ptr_t result)
{
    struct pcntr_ucx_worker *worker = route->share->worker;
    if (!worker || (UCS_PTR_IS_ERR(result) && is_refusal(UCS_PTR_STATUS(result))))
        return result;
    bool is_send = kind == PCNTR_UCX_SEND;
    if (is_send)
        count_send(route, amount);
    else if (kind != PCNTR_UCX_FLUSH)
        count_transfer(route, kind, amount);

    if (!UCS_PTR_IS_PTR(result))
        pcntr_ucx_count_end(worker, kind, amount, result != NULL);
    else if (ending == PCNTR_UCX_BY_CALLBACK)
        pcntr_ucx_follow(result, worker, kind, amount);
    else if (is_send && ending == PCNTR_UCX_BY_OWN_REQUEST)
        pcntr_ucx_await_send(result);
    else if (is_send)
        pcntr_sends_miss_completions(&pcntr_ucx_sends);
    else
        PCNTR_STORE(worker->misses_completions, true);
    return result;
}

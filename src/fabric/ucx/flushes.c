/* The wrappers of flushes. A flush claims the writes that came before it, and they are delivered when it completes. */
#include "fabric/ucx/operation.h"

/* Claims at most `wanted` of the worker's writes. A flush that gets none is only forwarded. */
static void claim(struct pcntr_ucx_operation *flush, uint64_t wanted)
{
    struct pcntr_ucx_worker *worker = flush->handle->worker;
    uint64_t claimed = PCNTR_LOAD(worker->claimed);
    do {
        uint64_t issued = pcntr_sums_get(&worker->account.sums, PCNTR_SUM_ISSUED + PCNTR_WRITE);
        flush->amount = pcntr_min(wanted, pcntr_ahead(issued, claimed));
    } while (flush->amount && worker->is_shared &&
             !__atomic_compare_exchange_n(&worker->claimed, &claimed, claimed + flush->amount, true, __ATOMIC_ACQ_REL,
                                          __ATOMIC_ACQUIRE));
    if (!worker->is_shared)
        worker->claimed = claimed + flush->amount;
    if (!flush->amount)
        flush->handle = NULL;
}

PCNTR_INLINE struct pcntr_ucx_operation of_endpoint(ucp_ep_h ep)
{
    struct pcntr_ucx_operation flush = pcntr_ucx_begin(ep, PCNTR_UCX_FLUSH);
    struct pcntr_ucx_handle *endpoint = flush.handle;
    if (!endpoint)
        return flush;
    uint64_t writes = 0;
    if (PCNTR_LOAD(endpoint->epoch) == PCNTR_LOAD(endpoint->worker->epoch) && endpoint->worker->is_shared)
        writes = __atomic_exchange_n(&endpoint->unflushed, 0, __ATOMIC_ACQ_REL);
    else if (!endpoint->worker->is_shared && endpoint->epoch == endpoint->worker->epoch)
        writes = endpoint->unflushed, endpoint->unflushed = 0;
    claim(&flush, writes);
    return flush;
}

PCNTR_INLINE struct pcntr_ucx_operation of_worker(ucp_worker_h handle)
{
    struct pcntr_ucx_operation flush = pcntr_ucx_begin(handle, PCNTR_UCX_FLUSH);
    if (!flush.handle)
        return flush;
    struct pcntr_ucx_worker *worker = flush.handle->worker;
    claim(&flush, UINT64_MAX);
    if (flush.amount && worker->is_shared)
        __atomic_fetch_add(&worker->epoch, 1, __ATOMIC_RELEASE);
    else if (flush.amount)
        pcntr_add(&worker->epoch, 1);
    return flush;
}

/* The blocking form does not build on the others, and runs the runtime's handlers while it waits. */
#define FLUSHES(name, Handle, start)                                                                                   \
    WRAPPER(name##_nbx) ucs_status_ptr_t wrap_##name##_nbx(Handle handle, const ucp_request_param_t *parameters)       \
    {                                                                                                                  \
        NBX_FORM(name##_nbx, start(handle), handle, PARAMETERS);                                                       \
    }                                                                                                                  \
    WRAPPER(name##_nb) ucs_status_ptr_t wrap_##name##_nb(Handle handle, unsigned flags, ucp_send_callback_t callback)  \
    {                                                                                                                  \
        NB_FORM(name##_nb, start(handle), handle, flags, CALLBACK);                                                    \
    }                                                                                                                  \
    WRAPPER(name) ucs_status_t wrap_##name(Handle handle)                                                              \
    {                                                                                                                  \
        struct pcntr_ucx_operation operation = start(handle);                                                          \
        return pcntr_ucx_end_status(&operation, REAL(name)(handle));                                                   \
    }

FLUSHES(ucp_ep_flush, ucp_ep_h, of_endpoint)
FLUSHES(ucp_worker_flush, ucp_worker_h, of_worker)

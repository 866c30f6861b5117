/* The wrappers of flushes. A flush claims the writes that came before it, and they are delivered when it completes. One
 * that gets none is only forwarded. */
#include "fabric/ucx/operation.h"

PCNTR_INLINE uint64_t claim_route(struct pcntr_ucx_route *route)
{
    uint64_t writes = pcntr_ucx_route_claim(route);
    route->share->claimed += writes;
    return writes + pcntr_ucx_favour_claim(&route->favour);
}

/* The epoch rises last, so a write that another thread counts meanwhile is not also its endpoint's to claim. */
PCNTR_INLINE uint64_t claim_share(struct pcntr_ucx_share *share)
{
    uint64_t writes = pcntr_ucx_share_writes(share) - share->claimed;
    if (writes) {
        share->claimed += writes;
        pcntr_add(&share->epoch, 1);
    }
    return share->favourite ? writes + pcntr_ucx_favour_claim(share->favourite) : writes;
}

static __attribute__((noinline)) uint64_t claim_shared(struct pcntr_ucx_handle *handle, bool is_worker)
{
    struct pcntr_ucx_worker *worker = handle->worker;
    uint64_t writes = 0;
    pcntr_ucx_worker_hold(worker);
    if (is_worker)
        for (struct pcntr_ucx_share *share = &worker->share; share; share = share->next)
            writes += claim_share(share);
    else
        for (struct pcntr_ucx_route *route = &handle->route; route; route = route->next)
            writes += claim_route(route);
    pcntr_ucx_worker_release(worker);
    return writes;
}

PCNTR_INLINE void claim(struct pcntr_ucx_operation *flush, bool is_worker)
{
    if (!flush->is_counted)
        return;
    struct pcntr_ucx_route *route = flush->route;
    if (PCNTR_UNLIKELY(route->share->thread))
        flush->amount = claim_shared(route->handle, is_worker);
    else
        flush->amount = is_worker ? claim_share(route->share) : claim_route(route);
    flush->is_counted = flush->amount;
}

/* The blocking form does not build on the others, and runs the runtime's handlers while it waits. */
/* clang-format off */
#define FLUSHES(name, Handle, is_worker)                                                                               \
    TAPPED(ucs_status_ptr_t, name##_nbx, handle, PCNTR_UCX_FLUSH,                                                      \
           (Handle handle, const ucp_request_param_t *parameters), (handle, parameters),                               \
        claim(&operation, is_worker);                                                                                  \
        return NEWER(name##_nbx, handle, PARAMETERS(parameters)))                                                      \
                                                                                                                       \
    TAPPED(ucs_status_ptr_t, name##_nb, handle, PCNTR_UCX_FLUSH,                                                       \
           (Handle handle, unsigned flags, ucp_send_callback_t callback), (handle, flags, callback),                   \
        claim(&operation, is_worker);                                                                                  \
        if (!operation.takes_callbacks)                                                                                \
            return OLDER(name##_nb, handle, flags, callback);                                                          \
        ucp_request_param_t made;                                                                                      \
        return NEWER(name##_nbx, handle, pcntr_ucx_make_parameters(&operation, callback, 0, &made)))                   \
                                                                                                                       \
    TAPPED(ucs_status_t, name, handle, PCNTR_UCX_FLUSH, (Handle handle), (handle),                                     \
        claim(&operation, is_worker);                                                                                  \
        return pcntr_ucx_end_status(&operation, REAL(name)(handle)))
/* clang-format on */

FLUSHES(ucp_ep_flush, ucp_ep_h, false)
FLUSHES(ucp_worker_flush, ucp_worker_h, true)

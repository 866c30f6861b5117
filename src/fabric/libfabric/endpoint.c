#include "fabric/libfabric/endpoint.h"

/* Capabilities that name no direction allow all. */
static bool allows(const struct pcntr_endpoint *endpoint, uint64_t events)
{
    uint64_t directions = endpoint->capabilities & (PCNTR_LOCAL_EVENTS | PCNTR_REMOTE_EVENTS);
    return pcntr_endpoint_has_transfers(endpoint) && (!directions || directions & events);
}

bool pcntr_endpoint_issues(const struct pcntr_endpoint *endpoint)
{
    size_t kind = endpoint->fid->fid.fclass;
    return (kind == FI_CLASS_EP || kind == FI_CLASS_TX_CTX) && allows(endpoint, PCNTR_LOCAL_EVENTS);
}

bool pcntr_endpoint_is_target(const struct pcntr_endpoint *endpoint)
{
    size_t kind = endpoint->fid->fid.fclass;
    return (kind == FI_CLASS_EP || kind == FI_CLASS_RX_CTX) && allows(endpoint, PCNTR_REMOTE_EVENTS);
}

bool pcntr_endpoint_has_tables(const struct pcntr_endpoint *endpoint)
{
    size_t kind = endpoint->fid->fid.fclass;
    return pcntr_endpoint_has_transfers(endpoint) && kind != FI_CLASS_SEP && kind != FI_CLASS_RX_CTX;
}

void pcntr_endpoint_unsettle(struct pcntr_endpoint *endpoint, bool unsettled)
{
    if (endpoint->is_unsettled != unsettled)
        pcntr_domain_unsettle(endpoint->domain, unsettled ? 1 : -1);
    endpoint->is_unsettled = unsettled;
}

void pcntr_endpoint_check_tables(const struct pcntr_endpoint *endpoint)
{
    const struct fi_ops_rma *rma = PCNTR_LOAD(endpoint->fid->rma);
    const struct fi_ops_atomic *atomic = PCNTR_LOAD(endpoint->fid->atomic);
    const struct pcntr_queue *queue = endpoint->queue;
    bool lost_transfers = (rma && rma != &endpoint->rma.ops) || (atomic && atomic != &endpoint->atomic.ops);
    bool lost_reads = queue && queue->counts_completions && PCNTR_LOAD(queue->fid->ops) != &queue->calls.ops;
    if (lost_transfers || lost_reads)
        pcntr_provenance_missed("the provider replaced a function table while it was in use");
}

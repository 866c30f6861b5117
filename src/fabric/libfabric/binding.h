/* Binding event counters to an endpoint: the runtime's, and the tap's own where the safe list allows them. */
#ifndef PCNTR_LIBFABRIC_BINDING_H
#define PCNTR_LIBFABRIC_BINDING_H

#include "fabric/libfabric/endpoint.h"

/* The provider's own fi_ep_bind. */
static inline int pcntr_bind_directly(struct pcntr_endpoint *endpoint, struct fid *bound, uint64_t flags)
{
    return PCNTR_INSIDE(endpoint->base.real->bind(&endpoint->fid->fid, bound, flags));
}

/* Binds one of the runtime's counters, and returns the provider's result. */
int pcntr_bind_counter(struct pcntr_endpoint *endpoint, struct pcntr_event_counter *counter, uint64_t events);

/* Just before the endpoint is enabled, binds counters of the tap's to the events that the runtime does not count. */
void pcntr_bind_own_counters(struct pcntr_endpoint *endpoint);

#endif

/* The wrappers of an endpoint's bind, control and close, and of the opening of a scalable endpoint's contexts. */
#ifndef PCNTR_LIBFABRIC_ENDPOINT_CALLS_H
#define PCNTR_LIBFABRIC_ENDPOINT_CALLS_H

#include "fabric/libfabric/domain.h"

void pcntr_endpoint_tap(struct pcntr_domain *domain, struct fid_ep *fid, uint64_t capabilities,
                        uint64_t operation_flags);

#endif

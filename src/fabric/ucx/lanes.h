/* Which transports and devices lead to which other workers. UCX calls each such pair of an endpoint a lane, and picks
 * among the lanes for each operation. The analysis joins the workers' ids to PEs. */
#ifndef PCNTR_UCX_LANES_H
#define PCNTR_UCX_LANES_H

#include "base/document.h"
#include "fabric/ucx/handles.h"
#include "fabric/ucx/library.h"

/* These two ask UCX, so the thread must have just made the object, and must not hold the lock. */
void pcntr_ucx_lanes_note_worker(ucp_worker_h worker);
void pcntr_ucx_lanes_describe(struct pcntr_ucx_handle *record, ucp_ep_h ep, const ucp_address_t *peer);

/* The endpoint has had traffic. Takes the lock. */
void pcntr_ucx_lanes_used(struct pcntr_ucx_handle *endpoint);

void pcntr_ucx_lanes_add_metadata(struct pcntr_document *ucx);

#endif

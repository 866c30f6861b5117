/* The wrappers that count: every form of read, write and atomic. An operation counts once the provider accepts it. */
#ifndef PCNTR_LIBFABRIC_TRANSFERS_H
#define PCNTR_LIBFABRIC_TRANSFERS_H

#include "fabric/libfabric/endpoint.h"

/* Wraps those of the endpoint's tables of transfers that exist and are not wrapped yet. */
void pcntr_transfers_tap(struct pcntr_endpoint *endpoint);

#endif

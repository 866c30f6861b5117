/* Where a transport cannot reach the target's memory, UCX sends a read, write or atomic as a message, and a handler at
 * the target carries it out. The tap counts the calls of those handlers. Lock held for both functions. */
#ifndef PCNTR_UCX_ARRIVALS_H
#define PCNTR_UCX_ARRIVALS_H

#include "base/document.h"

/* A worker for reads, writes or atomics is being made. */
void pcntr_ucx_arrivals_expect(void);

void pcntr_ucx_arrivals_add_metadata(struct pcntr_document *ucx);

#endif

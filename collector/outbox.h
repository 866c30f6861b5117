/* Samples on their way to subscribers. They are taken with the lock held and delivered without it. */
#ifndef PCNTR_OUTBOX_H
#define PCNTR_OUTBOX_H

#include "core/series.h"

/* Keeps the sample if anyone is subscribed. Lock held. */
void pcntr_outbox_add(const struct pcntr_series *series, const struct pcntr_sample *sample, uint64_t now);

/* In the collector thread. Call with the lock held; it is released meanwhile. Returns whether there was anything. */
bool pcntr_outbox_deliver(void);

#endif

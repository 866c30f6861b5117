/* A PE that has stood still for a second describes itself in its metadata: where each thread is and what it waits for,
 * and what the PE has done for others. The analysis works out from all of them why the job hangs. A PE that exits
 * or aborts does so too. */
#ifndef PCNTR_STANDSTILL_H
#define PCNTR_STANDSTILL_H

#include "base/document.h"

/* Before a write. If a description is due, it samples the stacks, and releases the lock meanwhile. */
void pcntr_standstill_prepare(void);

enum pcntr_standstill_change { PCNTR_STANDS_AS_BEFORE, PCNTR_BEGINS_TO_STAND, PCNTR_STANDS_OTHERWISE };

/* Once the sampler has caught up: makes, renews or withdraws the description. Lock held. */
enum pcntr_standstill_change pcntr_standstill_update(uint64_t now, bool has_finished);

/* In the file thread, during that write. */
void pcntr_describe_standstill(struct pcntr_document *metadata);

#endif

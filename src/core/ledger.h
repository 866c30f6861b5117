/* Traffic per phase, context and peer. Shards count from the creation of their context. When the phase changes or the
 * context is freed, what they have gained is booked here, so a program that does neither pays nothing for it. Lock
 * held. */
#ifndef PCNTR_LEDGER_H
#define PCNTR_LEDGER_H

#include "core/context_state.h"

struct pcntr_ledger_row {
    uint32_t phase;
    struct pcntr_name context;
    int pe;
    struct pcntr_traffic traffic[PCNTR_DIRECTIONS];
};

/* Each of these books new traffic under the current phase, if the context is sampled. */

/* At a phase boundary. Returns whether the context has issued anything since the last. */
bool pcntr_ledger_book_phase(struct pcntr_context *context);

/* When the context's sampling ends. */
void pcntr_ledger_book_leaving(struct pcntr_context *context);

/* When a shard is retired. Returns whether it has issued anything since it was last booked. */
bool pcntr_ledger_book_shard(struct pcntr_shard *shard);

/* When the context is gone, after the last booking. Its rows then take a few bytes each. */
void pcntr_ledger_close(struct pcntr_context *context);

/* Visits all traffic, booked or not. Several rows can have the same phase, context and PE. */
void pcntr_ledger_visit(void (*visit)(const struct pcntr_ledger_row *row, void *argument), void *argument);

#endif

/* Traffic per phase, context and peer. The shards hold the current phase's; the ledger takes it over when the phase
 * changes or the context goes, so a program that does neither pays nothing for it. Lock held. */
#ifndef PCNTR_LEDGER_H
#define PCNTR_LEDGER_H

#include "core/context.h"

struct pcntr_ledger_row {
    uint32_t phase;
    struct pcntr_name context;
    int pe;
    struct pcntr_traffic traffic[PCNTR_DIRECTIONS];
};

/* Books a sampled context's new traffic under the current phase. */
void pcntr_ledger_book(struct pcntr_context *context, bool leaving);

/* Visits all traffic, booked or not. Several rows can have the same phase, context and PE. */
void pcntr_ledger_visit(void (*visit)(const struct pcntr_ledger_row *row, void *argument), void *argument);

#endif

/* The samples of the close-up that is open. Counts begin at 0, or at what was pending then. Lock held throughout. */
#ifndef PCNTR_CLOSEUP_ROWS_H
#define PCNTR_CLOSEUP_ROWS_H

#include "core/context_state.h"

extern const struct pcntr_table *const pcntr_closeups_table;

/* Forgets the samples so far, and takes the present counts of the fabric's own series as their start. */
void pcntr_closeup_rows_begin(uint64_t number, uint64_t now);

/* The same for a context, unless it is followed already. False if there is no room to follow it. */
bool pcntr_closeup_rows_follow(struct pcntr_context *context, uint64_t now);

/* Before the context is freed. */
void pcntr_closeup_rows_forget(const struct pcntr_context *context);

/* Adds a row for each series that has moved, and returns how many. `site` is the id of the call, or PCNTR_UNKNOWN. */
uint64_t pcntr_closeup_rows_sample(uint64_t site, uint64_t now);

/* Whether a counter can move while the PE stays in one call, as the fabric's do. */
bool pcntr_closeup_rows_have_fabric(void);

void pcntr_closeup_rows_move_to(struct pcntr_rows *rows);

#endif

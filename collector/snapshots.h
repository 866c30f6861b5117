/* A snapshot is the state of this PE's threads and step counters at a deadline that all PEs share. Lock held. */
#ifndef PCNTR_SNAPSHOTS_H
#define PCNTR_SNAPSHOTS_H

#include "base/table.h"

extern const struct pcntr_table *const pcntr_states_table;
extern const struct pcntr_table *const pcntr_steps_table;

/* Adds the threads as pcntr_states_sample has just seen them, and the step counters that have moved. */
void pcntr_take_snapshot(struct pcntr_rows *states, struct pcntr_rows *steps, uint64_t deadline, uint64_t id,
                         uint64_t now);

/* The steps alone, for the counts with which a PE ends. Lock held. */
void pcntr_record_steps(struct pcntr_rows *steps, uint64_t time_ns);

/* A state outside the library gets its `next` once the thread has made that call. If the row has been taken by then, it
 * is added again. */
void pcntr_record_next_calls(struct pcntr_rows *states);
void pcntr_snapshot_rows_taken(void);

#endif

/* The wait records of a window: its synchronization calls, and a summary of the transfers to each target in between.
 * These need `thread->waits`. */
#ifndef PCNTR_EPOCHS_H
#define PCNTR_EPOCHS_H

#include "waits/waits.h"

/* For a `rank`: the call concerns the whole window. */
enum { PCNTR_ALL_RANKS = -1 };

/* After a call that created or synchronized the window. `detail` is the index of the group of a post or start, 1 or 0
 * for an exclusive or shared lock, and otherwise PCNTR_NONE. */
void pcntr_epochs_synchronized(struct pcntr_thread *thread, uintptr_t window, enum pcntr_wait_event event, int rank,
                               int detail);

/* After a flush, which `was_empty` if it completed and delivered nothing. A short one of those gets no record, unless
 * it is the first under its lock. Returns whether it got none. */
bool pcntr_epochs_flushed(struct pcntr_thread *thread, uintptr_t window, int rank, bool was_empty);

/* After a transfer that was called at `entered_ns`. */
void pcntr_epochs_transferred(struct pcntr_thread *thread, uintptr_t window, int rank, uint64_t entered_ns);

#endif

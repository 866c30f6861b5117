/* The target counter: the sum of the PE's remote-event counters. Everything here needs the lock. */
#ifndef PCNTR_FABRIC_TARGET_H
#define PCNTR_FABRIC_TARGET_H

#include "fabric/counter.h"

#pragma GCC visibility push(hidden)

/* For a counter that was bound to remote events. It is left out where the provider would not count them. */
void pcntr_target_add(struct pcntr_event_counter *counter);

/* Keeps its last value. */
void pcntr_target_remove(struct pcntr_event_counter *counter);

/* Records the target counter's source, or why there is none. */
void pcntr_target_review(void);

#pragma GCC visibility pop

#endif

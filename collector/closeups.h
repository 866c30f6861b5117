/* Chooses the exchanges that are sampled at every call, and keeps their cost bounded. See docs/reference/closeups.md.
 * Lock held throughout. */
#ifndef PCNTR_CLOSEUPS_H
#define PCNTR_CLOSEUPS_H

#include <pthread.h>

#include "collector/pacing.h"

/* From now on close-ups are taken, and charged to `budget`. */
void pcntr_closeups_start(struct pcntr_budget *budget);

/* Ends the one that is open, and takes no more. */
void pcntr_closeups_stop(uint64_t now);

/* In the collector thread, each time it wakes: samples the fabric's counters, which move while the PE waits in a call.
 * Returns when it should wake for that again, or UINT64_MAX. `wake_up` is signalled if that time comes nearer. */
uint64_t pcntr_closeups_look(pthread_cond_t *wake_up);

#endif

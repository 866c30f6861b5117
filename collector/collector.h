/* The collector thread. Everything here is called with the lock held; the calls that wait release it meanwhile. */
#ifndef PCNTR_COLLECTOR_H
#define PCNTR_COLLECTOR_H

#include <stdbool.h>

/* Warns and returns false if the thread cannot be made. */
bool pcntr_collector_start(void);

/* Writes the run as ended, and waits for that, but not for long. The thread stays, in case the PE hangs after all. */
void pcntr_collector_checkpoint(const char *ended_by, bool finished);

/* Marks the run as going on after a checkpoint, because another runtime has started. */
void pcntr_collector_carry_on(void);

void pcntr_collector_pause(bool paused);

/* Like a checkpoint, but the thread ends. */
void pcntr_collector_stop(const char *ended_by, bool finished);

#endif

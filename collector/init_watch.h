/* Leaves word of a PE that stays in its runtime's init, where it has no rank yet and no collector. A thread sleeps
 * beside the init and writes after 1, 2, 4, ... seconds, so a quick init causes no I/O. */
#ifndef PCNTR_INIT_WATCH_H
#define PCNTR_INIT_WATCH_H

#include "collector/metadata.h"

/* Before the init. Does nothing unless a launcher's variables give the PE's rank and the job's size. */
void pcntr_init_watch_start(const char *api, struct pcntr_edge init);

/* After it. Waits for nothing. */
void pcntr_init_watch_stop(void);

/* Before any other use of the file thread. It waits for a write that has begun, so it is not for a job's thread while
 * there is a collector. Returns whether the thread wrote. */
bool pcntr_init_watch_join(void);

#endif

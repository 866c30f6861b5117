/* Leaves word of a PE that stays in its runtime's init, where it has no rank yet and no collector. The file thread
 * sleeps beside the init and writes after 1, 2, 4, ... seconds, so a quick init causes no I/O. */
#ifndef PCNTR_INIT_WATCH_H
#define PCNTR_INIT_WATCH_H

#include "collector/metadata.h"

/* Before the init. Does nothing unless a launcher's variables give the PE's rank and the job's size. */
void pcntr_init_watch_start(const char *api, struct pcntr_edge init);

/* After it. Waits for nothing. */
void pcntr_init_watch_stop(void);

/* After it, if no collector will write the metadata that takes the note's place. It waits for the file system. */
void pcntr_init_watch_withdraw(void);

#endif

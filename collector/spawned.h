/* Tells the user what became of processes that the program spawned. They have a world of their own, so they are never
 * part of this run, and they have a run only if they were started with pcntr preloaded. */
#ifndef PCNTR_SPAWNED_H
#define PCNTR_SPAWNED_H

#include <stdbool.h>

/* Any thread may call these two. */
void pcntr_note_spawn(void);
bool pcntr_spawn_is_unreported(void);

/* Looks for their run, and warns once it has appeared or is overdue. For the file thread. */
void pcntr_report_spawned(bool last_chance);

#endif

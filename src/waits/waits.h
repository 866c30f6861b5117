/* The records of PCNTR_WAITS. Each thread appends to a log of its own, and the collector writes the logs out. A
 * function that takes a thread needs `thread->waits`, and is called by that thread inside a wrapped call. */
#ifndef PCNTR_WAITS_H
#define PCNTR_WAITS_H

#include "waits/wait_log.h"

/* How many windows are live, and how many messages pending. Without any, no other PE depends on this one making
 * progress, so time outside the library is not recorded. */
extern uint64_t pcntr_waits_windows;
extern uint64_t pcntr_waits_messages;

/* Just before and after the runtime's function, in every call but a transfer. */
void pcntr_waits_enter(struct pcntr_thread *thread);
void pcntr_waits_return(struct pcntr_thread *thread);

/* After a call that tests and does not block. A tight loop of these counts as one call that began with the first. */
void pcntr_waits_polled(struct pcntr_thread *thread, bool succeeded);

/* The same for a test of a flag. It records the loop, also one that ends without success. */
void pcntr_waits_polled_flag(struct pcntr_thread *thread, bool succeeded);

/* Reading the clock would cost several times what an empty flush does. So in a tight run of them most take the shortcut
 * untimed, for about 20 us at a stretch. To the next timed call, that stretch looks like time outside the library.
 *
 * After an empty flush that was timed: returns whether the like of it may go untimed. */
bool pcntr_waits_allow_untimed(struct pcntr_thread *thread);

/* Closes the shortcuts, so that whatever lasts beyond a wake-up is timed at its end. Lock held. */
void pcntr_waits_collector_woke(void);

/* After an untimed flush during which its shortcut was closed. Makes it the present call, from the last timed one. */
void pcntr_waits_return_untimed(struct pcntr_thread *thread);

/* Records the present call, or only that it was entered. */
void pcntr_waits_note(struct pcntr_thread *thread, const struct pcntr_wait_record *record);
void pcntr_waits_note_entry(struct pcntr_thread *thread, const struct pcntr_wait_record *record);

#endif

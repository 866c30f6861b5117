/* Which CPUs the program's threads may use, and for how long they were runnable without one. The kernel keeps that time
 * for every thread, so those that never call the runtime count too. */
#ifndef PCNTR_CPUS_H
#define PCNTR_CPUS_H

#include "base/document.h"

/* In the collector thread, as it starts, so that it is not taken for one of the program's. */
void pcntr_cpus_note_collector(void);

/* In the collector thread, with the lock held. Releases it meanwhile, if a reading is due. */
void pcntr_cpus_keep_up(uint64_t now);

/* The same, before a write. The reading that `is_last` closes the run, until there is one that is not. */
void pcntr_cpus_read(bool is_last);

/* In the collector thread. Adds the key `cpus`. */
void pcntr_cpus_describe(struct pcntr_document *document);

/* Whether the thread with that id of the kernel's is neither pcntr's, nor one that the runtime started in its init. */
bool pcntr_is_programs_thread(long id);

#endif

/* Whether the collector can run without taking CPU time from a program. */
#ifndef PCNTR_SPARE_CORE_H
#define PCNTR_SPARE_CORE_H

#include <stdbool.h>

/* True only if everything runnable on the host, this thread included, fits on the CPUs that the thread may use, and
 * within the CPU quota of its control group. For the collector thread, without the lock. */
bool pcntr_has_spare_core(void);

#endif

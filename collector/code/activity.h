/* What /proc says that a thread is doing. The code thread only. */
#ifndef PCNTR_CODE_ACTIVITY_H
#define PCNTR_CODE_ACTIVITY_H

#include "arch/registers.h"

/* docs/reference/run-format.md defines them, under the code table. */
enum pcntr_doing {
    PCNTR_DOING_CALL,
    PCNTR_DOING_COMPUTING,
    PCNTR_DOING_KERNEL,
    PCNTR_DOING_FILE,
    PCNTR_DOING_WAITING,
    PCNTR_DOING_SLEEPING,
    PCNTR_DOING_RUNNING,
    PCNTR_DOING_NOTHING, /* the thread has exited, or /proc does not show it */
};

/* Opening the file costs five times as much as reading it. -1 if the thread has exited, or /proc does not show it. */
int pcntr_open_activity(long thread);

/* `file` is what that gave, or -1. For a thread that is blocked, it also gives the stack pointer and the program
 * counter. */
enum pcntr_doing pcntr_activity_of(long thread, int file, struct pcntr_registers *registers);

/* How many of the program's other threads are not sleeping. It stops counting at `enough`. */
uint64_t pcntr_count_busy_threads(long besides, uint64_t enough);

#endif

/* Finds the call path in a copy of another thread's stack. The code thread only. */
#ifndef PCNTR_CODE_WALK_H
#define PCNTR_CODE_WALK_H

#include "arch/frames.h"
#include "collector/code/path.h"

/* Only the program counter and the stack pointer must be known. */
void pcntr_walk_copy(struct pcntr_path *path, struct pcntr_registers registers, struct pcntr_stack_copy *copy);

/* Whether it goes through a function that reads or writes files. */
bool pcntr_path_uses_file(const struct pcntr_path *path);

/* For a thread that is running in the kernel, whose registers are not to be had. Searches its stack for a call into
 * the C library that is still under way. Returns where that call's return address lies, or 0. */
uintptr_t pcntr_search_for_system_call(struct pcntr_path *path, struct pcntr_stack_copy *copy);

#endif

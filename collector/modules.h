/* The executable and libraries that recorded addresses lie in. The collector thread's, without the lock. */
#ifndef PCNTR_MODULES_H
#define PCNTR_MODULES_H

#include "core/text.h"

/* The module's index and the address within its file; false if it lies in none. */
bool pcntr_module_locate(uintptr_t address, uint64_t *index, uint64_t *offset);

/* As the items of a JSON list. */
void pcntr_modules_describe(struct pcntr_text *json);

/* Around fork: the child must not inherit the loader's lock from a search in progress. */
void pcntr_modules_hold(void);
void pcntr_modules_release(void);

#endif

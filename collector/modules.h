/* The executable and libraries that recorded addresses lie in. For the file thread, without the lock. */
#ifndef PCNTR_MODULES_H
#define PCNTR_MODULES_H

#include "base/document.h"
#include "base/modules.h"

/* The module's index and the address within its file; false if it lies in none. */
bool pcntr_module_place(const struct pcntr_module *module, uintptr_t address, uint64_t *index, uint64_t *offset);

/* Adds them as the items of a list. */
void pcntr_modules_describe(struct pcntr_document *metadata);

#endif

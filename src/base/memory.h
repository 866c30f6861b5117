/* pcntr's own heap. glibc's malloc reserves 64 MB of address space for each thread that calls it, and a leak checker
 * would take what pcntr keeps there for the program's. Thread safe. A function that returns NULL is out of memory. */
#ifndef PCNTR_MEMORY_H
#define PCNTR_MEMORY_H

#include <stddef.h>

/* Zeroed, and aligned to 8 bytes. No two blocks share a cache line. */
void *pcntr_allocate(size_t size) __attribute__((malloc, alloc_size(1)));

/* The same, aligned to a cache line. */
void *pcntr_allocate_lines(size_t size) __attribute__((malloc, alloc_size(1)));

/* Enlarges a block of pcntr_allocate, or makes one for NULL. The new part is not zeroed. */
void *pcntr_reallocate(void *block, size_t size) __attribute__((alloc_size(2)));

void pcntr_free(void *block);

char *pcntr_copy_string(const char *string);

/* The bytes in all blocks that have not been freed. */
size_t pcntr_memory_in_use(void);

/* Around fork. */
void pcntr_memory_hold(void);
void pcntr_memory_release(void);

#endif

/* Reads memory that another thread may be changing or unmapping. The kernel makes the copy, so nothing faults. */
#ifndef PCNTR_COPIES_H
#define PCNTR_COPIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PCNTR_SMALLEST_PAGE = 4096, PCNTR_LARGEST_COPY = 8 * PCNTR_SMALLEST_PAGE };

/* Returns how many bytes it could copy. It keeps errno, and is safe in a signal handler. */
size_t pcntr_copy_bytes(void *to, uintptr_t from, size_t size);

static inline bool pcntr_copy_all(void *to, uintptr_t from, size_t size)
{
    return pcntr_copy_bytes(to, from, size) == size;
}

/* A part of a stack as it was at one instant. Words outside it are read as they are now, a page at a time. */
struct pcntr_stack_copy {
    uintptr_t start;
    size_t size;
    uintptr_t words[PCNTR_LARGEST_COPY / sizeof(uintptr_t)];
    uintptr_t page; /* where `page_words` came from, or 0 */
    uintptr_t page_words[PCNTR_SMALLEST_PAGE / sizeof(uintptr_t)];
};

/* Copies from `start` towards `end`, as far as there is room. Pages at the start that are not mapped are left out. */
void pcntr_copy_stack(struct pcntr_stack_copy *copy, uintptr_t start, uintptr_t end);

bool pcntr_copied_word(struct pcntr_stack_copy *copy, uintptr_t place, uintptr_t *word);

#endif

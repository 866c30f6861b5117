/* The short stacks seen at one call site. */
#ifndef PCNTR_STACK_H
#define PCNTR_STACK_H

#include "arch/frames.h"
#include "base/modules.h"

enum { PCNTR_STACK_DEPTH = 16 };

struct pcntr_stack {
    struct pcntr_stack *next;
    uint64_t calls;
    uint64_t bytes;
    int depth;
    int python_depth;
    /* Where the return addresses lay at the last walk. While they still do, the stack need not be walked again. */
    uintptr_t stack_pointer;
    uintptr_t slots[PCNTR_STACK_DEPTH];
    uint64_t unloads;
    struct pcntr_place places[]; /* `depth` return addresses, innermost first, and then the lines of Python */
};

/* Adds `calls` of `bytes` each to the calling thread's stack, from the frame that `site` returns into outwards. */
void pcntr_stack_sample(struct pcntr_stack **stacks, struct pcntr_walker *walker, uintptr_t python_state,
                        uintptr_t site, uint64_t calls, uint64_t bytes);

/* Which of a site's stacks another thread has, which is in that site's call. NULL if it is none of them. */
const struct pcntr_stack *pcntr_stack_in_use(struct pcntr_stack *const *stacks, struct pcntr_stack_copy *room);

#endif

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
    uintptr_t frames[PCNTR_STACK_DEPTH]; /* return addresses, innermost first */
    const struct pcntr_module *modules[PCNTR_STACK_DEPTH];
    /* Where the return addresses lay at the last walk. While they still do, the stack need not be walked again. */
    uintptr_t stack_pointer;
    uintptr_t slots[PCNTR_STACK_DEPTH];
    uint64_t unloads;
};

/* Adds `calls` of `bytes` each to the calling thread's stack, from the frame that `site` returns into outwards. */
void pcntr_stack_sample(struct pcntr_stack **stacks, struct pcntr_walker *walker, uintptr_t site, uint64_t calls,
                        uint64_t bytes);

#endif

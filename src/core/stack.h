/* The short stacks seen at one call site. */
#ifndef PCNTR_STACK_H
#define PCNTR_STACK_H

#include <stdint.h>

enum { PCNTR_STACK_DEPTH = 16 };

struct pcntr_stack {
    struct pcntr_stack *next;
    uint64_t calls;
    uint64_t bytes;
    int depth;
    uintptr_t frames[PCNTR_STACK_DEPTH];
    /* Where the return addresses lay when it was last unwound. While they still do, it need not be unwound again. */
    uintptr_t stack_pointer;
    const uintptr_t *slots[PCNTR_STACK_DEPTH];
};

/* Adds `calls` of `bytes` each to the calling thread's stack, from the frame that returns to `site` outwards. */
void pcntr_stack_sample(struct pcntr_stack **stacks, uintptr_t site, uint64_t calls, uint64_t bytes);

#endif

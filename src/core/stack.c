#include "core/stack.h"

#include <string.h>

#include "arch/adds.h"
#include "base/memory.h"

enum { MOST_AT_A_SITE = 128, MOST_IN_ALL = 4096 };

static int stacks_kept;

/* Slots are read unasked only on the thread's own stack. A coroutine's can have been unmapped since. */
static bool is_current(const struct pcntr_stack *stack, const struct pcntr_walker *walker, uintptr_t stack_pointer)
{
    if (stack->stack_pointer != stack_pointer || stack_pointer < walker->bottom ||
        stack->slots[stack->depth - 1] >= walker->top || stack->unloads != PCNTR_LOAD(pcntr_unloads))
        return false;
    for (int at = 0; at < stack->depth; at++)
        if (pcntr_peek(stack->slots[at]) != stack->frames[at])
            return false;
    return true;
}

static void walk(struct pcntr_stack *stack, struct pcntr_walker *walker, uintptr_t site)
{
    struct pcntr_frame frame;
    pcntr_frame_begin(&frame, walker);
    stack->unloads = walker->unloads;
    for (bool found = pcntr_frame_seek(&frame, site); found && stack->depth < PCNTR_STACK_DEPTH;
         found = pcntr_frame_step(&frame)) {
        stack->modules[stack->depth] = pcntr_module_at(frame.address);
        if (!stack->modules[stack->depth])
            return;
        stack->slots[stack->depth] = frame.stored_at;
        stack->frames[stack->depth++] = frame.address;
    }
}

static struct pcntr_stack *find_or_add(struct pcntr_stack **stacks, const struct pcntr_stack *walked)
{
    int seen = 0;
    PCNTR_EACH (stack, *stacks) {
        if (memcmp(stack->frames, walked->frames, sizeof stack->frames) == 0 &&
            memcmp(stack->modules, walked->modules, sizeof stack->modules) == 0) {
            stack->stack_pointer = walked->stack_pointer;
            stack->unloads = walked->unloads;
            memcpy(stack->slots, walked->slots, sizeof stack->slots);
            return stack;
        }
        seen++;
    }
    if (seen >= MOST_AT_A_SITE || PCNTR_LOAD(stacks_kept) >= MOST_IN_ALL)
        return NULL;
    struct pcntr_stack *stack = pcntr_allocate(sizeof *stack);
    if (stack) {
        __atomic_fetch_add(&stacks_kept, 1, __ATOMIC_RELAXED);
        *stack = *walked;
        stack->next = *stacks;
        PCNTR_STORE(*stacks, stack);
    }
    return stack;
}

void pcntr_stack_sample(struct pcntr_stack **stacks, struct pcntr_walker *walker, uintptr_t site, uint64_t calls,
                        uint64_t bytes)
{
    uintptr_t stack_pointer = (uintptr_t)__builtin_frame_address(0);
    struct pcntr_stack *stack = *stacks;
    while (stack && !is_current(stack, walker, stack_pointer))
        stack = stack->next;
    if (!stack) {
        struct pcntr_stack walked = {.stack_pointer = stack_pointer};
        walk(&walked, walker, site);
        stack = walked.depth ? find_or_add(stacks, &walked) : NULL;
    }
    if (stack) {
        pcntr_add(&stack->calls, calls);
        pcntr_add(&stack->bytes, calls * bytes);
    }
}

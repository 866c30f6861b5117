#include "core/stack.h"

#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "core/cell.h"

enum { MOST_AT_A_SITE = 128, MOST_IN_ALL = 4096, MOST_FRAMES_ABOVE_SITE = 16 };

static int stacks_kept;

struct unwinding {
    struct pcntr_stack stack;
    uintptr_t site;
    int skipped;
};

/* The slots lie in other functions' frames. */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t peek(const uintptr_t *slot)
{
    return *slot;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument)
{
    struct unwinding *unwinding = argument;
    struct pcntr_stack *stack = &unwinding->stack;
    uintptr_t address = _Unwind_GetIP(frame);
    if (stack->depth == 0 && address != unwinding->site)
        return ++unwinding->skipped < MOST_FRAMES_ABOVE_SITE ? _URC_NO_REASON : _URC_END_OF_STACK;
    if (!address)
        return _URC_END_OF_STACK;
    /* Where a call pushes its return address. On machines that keep it elsewhere, every sample unwinds. */
    const uintptr_t *slot = (const uintptr_t *)_Unwind_GetCFA(frame) - 1;
    if (peek(slot) != address)
        stack->stack_pointer = 0;
    stack->slots[stack->depth] = slot;
    stack->frames[stack->depth++] = address;
    return stack->depth < PCNTR_STACK_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool is_current(const struct pcntr_stack *stack, uintptr_t stack_pointer)
{
    if (stack->stack_pointer != stack_pointer)
        return false;
    for (int at = 0; at < stack->depth; at++)
        if (peek(stack->slots[at]) != stack->frames[at])
            return false;
    return true;
}

static struct pcntr_stack *find_or_add(struct pcntr_stack **stacks, const struct pcntr_stack *unwound)
{
    int seen = 0;
    PCNTR_EACH (stack, *stacks) {
        if (memcmp(stack->frames, unwound->frames, sizeof stack->frames) == 0) {
            stack->stack_pointer = unwound->stack_pointer;
            memcpy(stack->slots, unwound->slots, sizeof stack->slots);
            return stack;
        }
        seen++;
    }
    if (seen >= MOST_AT_A_SITE || PCNTR_LOAD(stacks_kept) >= MOST_IN_ALL)
        return NULL;
    struct pcntr_stack *stack = malloc(sizeof *stack);
    if (stack) {
        __atomic_fetch_add(&stacks_kept, 1, __ATOMIC_RELAXED);
        *stack = *unwound;
        stack->next = *stacks;
        PCNTR_STORE(*stacks, stack);
    }
    return stack;
}

void pcntr_stack_sample(struct pcntr_stack **stacks, uintptr_t site, uint64_t calls, uint64_t bytes)
{
    uintptr_t stack_pointer = (uintptr_t)__builtin_frame_address(0);
    PCNTR_EACH (stack, *stacks) {
        if (is_current(stack, stack_pointer)) {
            pcntr_add(&stack->calls, calls);
            pcntr_add(&stack->bytes, calls * bytes);
            return;
        }
    }
    struct unwinding unwinding = {.stack.stack_pointer = stack_pointer, .site = site};
    _Unwind_Backtrace(add_frame, &unwinding);
    struct pcntr_stack *stack = unwinding.stack.depth ? find_or_add(stacks, &unwinding.stack) : NULL;
    if (stack) {
        pcntr_add(&stack->calls, calls);
        pcntr_add(&stack->bytes, calls * bytes);
    }
}

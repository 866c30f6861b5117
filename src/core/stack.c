#include "core/stack.h"

#include <string.h>

#include "arch/adds.h"
#include "base/memory.h"
#include "core/python.h"

enum { MOST_AT_A_SITE = 128, MOST_IN_ALL = 4096 };

static int stacks_kept;

/* The calling thread's stack. */
struct present {
    uintptr_t stack_pointer;
    int depth;
    int python_depth;
    uintptr_t slots[PCNTR_STACK_DEPTH];
    struct pcntr_place places[PCNTR_STACK_DEPTH];
    struct pcntr_place python[PCNTR_STACK_DEPTH];
};

static bool has_same_python(const struct pcntr_stack *stack, const struct present *present)
{
    size_t size = (size_t)stack->python_depth * sizeof *present->python;
    return stack->python_depth == present->python_depth &&
           (!size || memcmp(stack->places + stack->depth, present->python, size) == 0);
}

/* Slots are read unasked only on the thread's own stack. A coroutine's can have been unmapped since. */
static bool is_current(const struct pcntr_stack *stack, const struct pcntr_walker *walker,
                       const struct present *present)
{
    if (stack->stack_pointer != present->stack_pointer || present->stack_pointer < walker->bottom ||
        stack->slots[stack->depth - 1] >= walker->top || stack->unloads != PCNTR_LOAD(pcntr_unloads))
        return false;
    for (int at = 0; at < stack->depth; at++)
        if (pcntr_peek(stack->slots[at]) != stack->places[at].address)
            return false;
    return has_same_python(stack, present);
}

static void walk(struct present *present, struct pcntr_walker *walker, uintptr_t site)
{
    struct pcntr_frame frame;
    pcntr_frame_begin(&frame, walker);
    present->depth = 0;
    for (bool found = pcntr_frame_seek(&frame, site); found && present->depth < PCNTR_STACK_DEPTH;
         found = pcntr_frame_step(&frame)) {
        struct pcntr_place place = {pcntr_module_at(frame.address), frame.address};
        if (!place.module || (present->depth && present->python_depth && !pcntr_frames_under_python(&place, 1)))
            return;
        present->slots[present->depth] = frame.stored_at;
        present->places[present->depth++] = place;
    }
}

static void note_slots(struct pcntr_stack *stack, const struct present *present, uint64_t unloads)
{
    stack->stack_pointer = present->stack_pointer;
    stack->unloads = unloads;
    for (int at = 0; at < stack->depth; at++)
        PCNTR_STORE(stack->slots[at], present->slots[at]);
}

static struct pcntr_stack *find_or_add(struct pcntr_stack **stacks, const struct present *present, uint64_t unloads)
{
    int seen = 0;
    size_t size = (size_t)present->depth * sizeof *present->places;
    size_t python_size = (size_t)present->python_depth * sizeof *present->python;
    PCNTR_EACH (stack, *stacks) {
        if (stack->depth == present->depth && memcmp(stack->places, present->places, size) == 0 &&
            has_same_python(stack, present)) {
            note_slots(stack, present, unloads);
            return stack;
        }
        seen++;
    }
    if (seen >= MOST_AT_A_SITE || PCNTR_LOAD(stacks_kept) >= MOST_IN_ALL)
        return NULL;
    struct pcntr_stack *stack = pcntr_allocate(sizeof *stack + size + python_size);
    if (stack) {
        __atomic_fetch_add(&stacks_kept, 1, __ATOMIC_RELAXED);
        *stack = (struct pcntr_stack){.next = *stacks, .depth = present->depth, .python_depth = present->python_depth};
        memcpy(stack->places, present->places, size);
        memcpy(stack->places + stack->depth, present->python, python_size);
        note_slots(stack, present, unloads);
        PCNTR_STORE(*stacks, stack);
    }
    return stack;
}

void pcntr_stack_sample(struct pcntr_stack **stacks, struct pcntr_walker *walker, uintptr_t python_state,
                        uintptr_t site, uint64_t calls, uint64_t bytes)
{
    struct present present;
    present.stack_pointer = (uintptr_t)__builtin_frame_address(0);
    present.python_depth = python_state ? pcntr_python_frames(python_state, present.python, PCNTR_STACK_DEPTH) : 0;
    struct pcntr_stack *stack = *stacks;
    while (stack && !is_current(stack, walker, &present))
        stack = stack->next;
    if (!stack) {
        walk(&present, walker, site);
        stack = present.depth ? find_or_add(stacks, &present, walker->unloads) : NULL;
    }
    if (stack) {
        pcntr_add(&stack->calls, calls);
        pcntr_add(&stack->bytes, calls * bytes);
    }
}

static bool lies_in(const struct pcntr_stack *stack, struct pcntr_stack_copy *copy)
{
    for (int at = 0; at < stack->depth; at++) {
        uintptr_t word;
        if (!pcntr_copied_word(copy, PCNTR_LOAD(stack->slots[at]), &word) ||
            pcntr_code_address(word) != stack->places[at].address)
            return false;
    }
    return true;
}

/* Two paths part at a slot that they share, so only one can match. A deep one that is cut short of there can have been
 * left behind whole, and then lies below the other. */
const struct pcntr_stack *pcntr_stack_in_use(struct pcntr_stack *const *stacks, struct pcntr_stack_copy *room)
{
    uintptr_t lowest = UINTPTR_MAX;
    uintptr_t highest = 0;
    PCNTR_EACH (stack, *stacks) {
        lowest = pcntr_min(lowest, PCNTR_LOAD(stack->slots[0]));
        highest = pcntr_max(highest, PCNTR_LOAD(stack->slots[stack->depth - 1]));
    }
    if (!highest)
        return NULL;
    pcntr_copy_stack(room, lowest, highest + sizeof highest);
    const struct pcntr_stack *found = NULL;
    PCNTR_EACH (stack, *stacks)
        if ((!found || PCNTR_LOAD(stack->slots[0]) > PCNTR_LOAD(found->slots[0])) && lies_in(stack, room))
            found = stack;
    return found;
}

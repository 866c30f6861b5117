/* Walks the calling thread's stack, or a copy of another's, and never faults. The compiler's own unwinder cannot
 * promise that: it follows a return address that has no unwind table, such as the dummy at the top of a coroutine's
 * stack. */
#ifndef PCNTR_FRAMES_H
#define PCNTR_FRAMES_H

#include "arch/frame_layout.h"
#include "arch/registers.h"
#include "base/cell.h"
#include "base/copies.h"

struct pcntr_known_layout;

/* What one thread keeps between walks. */
struct pcntr_walker {
    /* The part of the thread's own stack that is known to be mapped. Elsewhere the kernel is asked before each read. */
    uintptr_t bottom;
    uintptr_t top;
    bool grows; /* the first thread's stack is mapped as it is used */
    uint64_t unloads;
    struct pcntr_known_layout *layouts;
};

struct pcntr_frame {
    struct pcntr_walker *walker;
    struct pcntr_stack_copy *copy; /* NULL on the calling thread's stack */
    uintptr_t address;             /* the return address that leads into this frame; or its program counter, plus 1 */
    uintptr_t stored_at;           /* where on the stack that was found */
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
    uintptr_t base_pointer;
    uintptr_t link;
    uintptr_t readable_page;
    bool is_outermost; /* set by a step that fails because the tables say so */
};

/* Gives the walker, which is all zeros or an exited thread's, to the calling thread. */
void pcntr_walker_adopt(struct pcntr_walker *walker);

void pcntr_frame_begin_in_caller(struct pcntr_frame *frame, struct pcntr_walker *walker, uintptr_t base_pointer);

/* Starts at the frame of the function that calls this. */
PCNTR_INLINE void pcntr_frame_begin(struct pcntr_frame *frame, struct pcntr_walker *walker)
{
    pcntr_frame_begin_in_caller(frame, walker, pcntr_base_pointer());
}

/* Starts where another thread was stopped. The walker is the calling thread's. */
void pcntr_frame_begin_in_copy(struct pcntr_frame *frame, struct pcntr_walker *walker, struct pcntr_registers registers,
                               struct pcntr_stack_copy *copy);

/* Whether a step cannot be taken only because the frame pointer is not known. */
bool pcntr_frame_lacks_pointer(struct pcntr_frame *frame);

/* Moves to the caller's frame. False if there is none, or none that can be found. */
bool pcntr_frame_step(struct pcntr_frame *frame);

/* Steps until the frame is the one that `address` returns into. */
bool pcntr_frame_seek(struct pcntr_frame *frame, uintptr_t address);

/* The first instruction of the frame's function; 0 if unknown. */
uintptr_t pcntr_frame_function(struct pcntr_frame *frame);

/* Whether the stack holds `address` as a return address at least `times` times. Where the tables give out, any word
 * that has the value counts. */
bool pcntr_stack_returns_to(struct pcntr_walker *walker, uintptr_t address, int times);

/* Reads a word of the stack that is known to be mapped. It lies in the frame of another function. */
__attribute__((no_sanitize("address", "thread"))) static inline uintptr_t pcntr_peek(uintptr_t place)
{
    return *(const uintptr_t *)place;
}

#endif

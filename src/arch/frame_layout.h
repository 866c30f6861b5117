/* Reads the layout of a stack frame from the unwind tables (.eh_frame). Nothing here touches the stack. */
#ifndef PCNTR_FRAME_LAYOUT_H
#define PCNTR_FRAME_LAYOUT_H

#include <stdint.h>

/* An address, as a base and an offset. The CFA is DWARF's canonical frame address: the caller's stack pointer. */
struct pcntr_frame_place {
    enum pcntr_frame_base {
        PCNTR_UNKNOWN_BASE,
        PCNTR_NOT_SAVED,
        PCNTR_NO_CALLER,
        PCNTR_FROM_STACK_POINTER,
        PCNTR_FROM_FRAME_POINTER,
        PCNTR_THROUGH_FRAME_POINTER, /* the address is itself stored at that offset from the frame pointer */
        PCNTR_FROM_BASE_POINTER,
        PCNTR_FROM_CFA,
    } base;
    int32_t offset;
};

struct pcntr_frame_layout {
    uintptr_t function; /* its first instruction; 0 if the tables do not have it */
    struct pcntr_frame_place cfa;
    struct pcntr_frame_place return_address;
    struct pcntr_frame_place frame_pointer;
    struct pcntr_frame_place base_pointer;
};

/* The layout of the frame that a call returns into. Any value is safe to pass. */
struct pcntr_frame_layout pcntr_frame_layout_at(uintptr_t return_address);

#endif

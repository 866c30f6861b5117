/* The DWARF numbers of sp and x29, from Arm's ABI. */
#include <stdint.h>

enum { PCNTR_KNOWS_FRAMES = 1, PCNTR_STACK_POINTER = 31, PCNTR_FRAME_POINTER = 29 };

/* A saved return address can carry a signature in its upper bits. Hint 7 is xpaclri, which removes it. */
static inline uintptr_t pcntr_code_address(uintptr_t saved)
{
    register uintptr_t link __asm__("x30") = saved;
    __asm__("hint 7" : "+r"(link));
    return link;
}

/* The DWARF numbers of rsp and rbp, from the System V ABI. */
#include <stdint.h>

enum { PCNTR_KNOWS_FRAMES = 1, PCNTR_STACK_POINTER = 7, PCNTR_FRAME_POINTER = 6 };

static inline uintptr_t pcntr_code_address(uintptr_t saved)
{
    return saved;
}

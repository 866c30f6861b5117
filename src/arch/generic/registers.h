/* On other processors no stack is walked, so call sites have no callers. */
#include <stdint.h>

enum { PCNTR_KNOWS_FRAMES = 0, PCNTR_STACK_POINTER = -1, PCNTR_FRAME_POINTER = -2 };

static inline uintptr_t pcntr_code_address(uintptr_t saved)
{
    return saved;
}

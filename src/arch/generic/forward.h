#ifndef PCNTR_GENERIC_FORWARD_H
#define PCNTR_GENERIC_FORWARD_H

#include <stdarg.h>

#include "base/cell.h"

/* C cannot pass on a variable argument list, so this copies 16 words of it. That includes floating-point arguments
 * where they travel as words do, as on POWER and RISC-V. */
#define PCNTR_FORWARDING_ENTRY(symbol, choose)                                                                         \
    PCNTR_EXPORT uintptr_t wrap_##symbol(uintptr_t first, ...) __asm__(#symbol);                                       \
    uintptr_t wrap_##symbol(uintptr_t first, ...)                                                                      \
    {                                                                                                                  \
        uintptr_t w[16];                                                                                               \
        va_list rest;                                                                                                  \
        va_start(rest, first);                                                                                         \
        for (int at = 0; at < 16; at++)                                                                                \
            w[at] = va_arg(rest, uintptr_t);                                                                           \
        va_end(rest);                                                                                                  \
        return ((uintptr_t(*)(uintptr_t, ...))choose(first, w[0]))(first, w[0], w[1], w[2], w[3], w[4], w[5], w[6],    \
                                                                   w[7], w[8], w[9], w[10], w[11], w[12], w[13],       \
                                                                   w[14], w[15]);                                      \
    }

#endif

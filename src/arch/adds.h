/* The counting path's updates of words that one thread writes while others read. None of them locks the bus.
 *
 *   pcntr_add(cell, amount)
 *   pcntr_plus(value, cell)      their sum
 *   pcntr_set_bits(cell, bits)
 *   pcntr_differs(cell, value)
 *   pcntr_is_below(cell, value)
 *   pcntr_count_down(cell)       subtracts 1, and returns whether the cell is now negative
 *   pcntr_top_bit(value)         the number of its highest bit, which it must have */
#ifndef PCNTR_ARCH_ADDS_H
#define PCNTR_ARCH_ADDS_H

#include "base/cell.h"

/* Sanitizers and analyzers cannot see into assembly. */
#if defined(__x86_64__) && defined(__GCC_ASM_FLAG_OUTPUTS__) && !defined(__SANITIZE_THREAD__) &&                       \
    !defined(__SANITIZE_ADDRESS__) && !defined(__clang_analyzer__)
#define PCNTR_X86_64_ASSEMBLY 1
#include "arch/x86_64/adds.h"
#else
#include "arch/generic/adds.h"
#endif

#endif

/* Where PCNTR_HAS_FAST_ENTRY is defined, PCNTR_FAST_ENTRY is the fast path of a transfer in this processor's assembly.
 * Elsewhere the wrappers use the one in C. */
#ifndef PCNTR_ARCH_ENTRY_H
#define PCNTR_ARCH_ENTRY_H

#include "arch/adds.h"

#if PCNTR_X86_64_ASSEMBLY && defined(PIC) && defined(__GCC_HAVE_DWARF2_CFI_ASM)
#include "arch/x86_64/entry.h"
#endif

#endif

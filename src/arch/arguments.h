/* PCNTR_KEEP_IN_PLACE(n, value) asks that a function's nth integer argument, from 1 to 4, be in its own register at
 * this point. It emits nothing. Without it gcc gives those registers to a wrapper's temporaries, and moves the
 * arguments out and back. */
#ifndef PCNTR_ARCH_ARGUMENTS_H
#define PCNTR_ARCH_ARGUMENTS_H

#include "arch/adds.h"

#if PCNTR_X86_64_ASSEMBLY
#define PCNTR_ARGUMENT_1 "D"
#define PCNTR_ARGUMENT_2 "S"
#define PCNTR_ARGUMENT_3 "d"
#define PCNTR_ARGUMENT_4 "c"
#define PCNTR_KEEP_IN_PLACE(n, value) __asm__ volatile("" : : PCNTR_ARGUMENT_##n(value))
#else
#define PCNTR_KEEP_IN_PLACE(n, value) ((void)0)
#endif

#endif

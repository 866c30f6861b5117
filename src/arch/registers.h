/* What the stack walk needs to know of this processor. */
#ifndef PCNTR_ARCH_REGISTERS_H
#define PCNTR_ARCH_REGISTERS_H

#if defined(__x86_64__)
#include "arch/x86_64/registers.h"
#elif defined(__aarch64__)
#include "arch/aarch64/registers.h"
#else
#include "arch/generic/registers.h"
#endif

#endif

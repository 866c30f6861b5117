/* What the stack walk needs to know of this processor. */
#ifndef PCNTR_ARCH_REGISTERS_H
#define PCNTR_ARCH_REGISTERS_H

#include <stdint.h>
#include <ucontext.h>

/* Of a thread that has been stopped. One that is not known is 0. */
struct pcntr_registers {
    uintptr_t program_counter;
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
    uintptr_t base_pointer; /* Intel's compilers base a realigned frame on it */
    uintptr_t link;         /* the return address, where a call puts it in a register */
};

/* The bits of PCNTR_PERF_REGISTERS, which are those of the kernel's asm/perf_regs.h. */
enum { PCNTR_SAMPLED_REGISTERS = 4 };

#if defined(__x86_64__)
#include "arch/x86_64/registers.h"
#elif defined(__aarch64__)
#include "arch/aarch64/registers.h"
#else
#include "arch/generic/registers.h"
#endif

#endif

/* Reads from the machine code where a call goes. Any address is safe to pass. Only x86-64 gives an answer. */
#ifndef PCNTR_CALLEES_H
#define PCNTR_CALLEES_H

#include <stdint.h>

/* The function that the call before this return address names, past any stub. 0 if it goes through a pointer. */
uintptr_t pcntr_callee_before(uintptr_t return_address);

/* If the address is in a stub that jumps to a library's function, and so has no frame: that function. Else 0. */
uintptr_t pcntr_target_of_stub(uintptr_t address);

#endif

/* PCNTR_FORWARDING_ENTRY(symbol, choose) defines an exported function that passes on arguments it knows nothing of.
 * It calls `static void *choose(uintptr_t first, uintptr_t second)` with its first two, and then the function that
 * `choose` returns with all of them. `choose` needs __attribute__((used)).
 *
 * Where PCNTR_FORWARDS_BY_JUMP is defined, that function also sees the original caller's return address. */
#ifndef PCNTR_FORWARD_H
#define PCNTR_FORWARD_H

#if defined(__x86_64__)
#include "arch/x86_64/forward.h"
#elif defined(__aarch64__)
#include "arch/aarch64/forward.h"
#else
#include "arch/generic/forward.h"
#endif

#endif

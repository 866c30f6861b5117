/* What all taps share. A tap is code between a runtime and its network library that counts the calls which pass.
 * "The lock", here and in the taps, is pcntr_lock(). */
#ifndef PCNTR_FABRIC_TAP_H
#define PCNTR_FABRIC_TAP_H

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "core/series.h"

/* Zeroed and aligned to a cache line. NULL, with a warning, if memory is out. */
void *pcntr_fabric_allocate(size_t size);

/* How many wrappers, of any tap, this thread is in. A library may build one call on another, or on a second tapped
 * library, and only the outermost call counts. */
extern PCNTR_THREAD_LOCAL int pcntr_fabric_depth;

#define PCNTR_INSIDE(call)                                                                                             \
    __extension__({                                                                                                    \
        pcntr_fabric_depth++;                                                                                          \
        __auto_type inside_result = (call);                                                                            \
        pcntr_fabric_depth--;                                                                                          \
        inside_result;                                                                                                 \
    })

/* The same where the depth is known to be 0. Plain stores do not wait for the ones before. */
#define PCNTR_OUTERMOST(call)                                                                                          \
    __extension__({                                                                                                    \
        pcntr_fabric_depth = 1;                                                                                        \
        __auto_type outermost_result = (call);                                                                         \
        pcntr_fabric_depth = 0;                                                                                        \
        outermost_result;                                                                                              \
    })

/* Set once the process has begun to exit. The collector must then stay out of the network library, whose destructors
 * may be running. */
extern bool pcntr_fabric_exiting;

#endif

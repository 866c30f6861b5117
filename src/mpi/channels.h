/* The step counters of messages; see core/awaiting.h. MPI matches messages in their order on a communicator, whichever
 * threads make the calls, so a PE's threads share these. */
#ifndef PCNTR_MPI_CHANNELS_H
#define PCNTR_MPI_CHANNELS_H

#include "core/awaiting.h"
#include "core/process.h"

#pragma GCC visibility push(hidden)

enum pcntr_side { PCNTR_SEND, PCNTR_RECEIVE, PCNTR_SIDES };

/* The key under which a PE counts its sends to `pe`, or its receives from it. A receive from any source counts there
 * once its source is known. docs/reference/run-format.md has these keys, since the analysis works them out too. */
PCNTR_INLINE uint64_t pcntr_message_key(uint64_t communicator_key, int pe, enum pcntr_side side)
{
    return communicator_key + 1 + (uint64_t)pe * PCNTR_SIDES + side;
}

/* Receives from any source: those posted, those that are over, and of those the ones whose source was never told. */
enum pcntr_wildcards { PCNTR_WILDCARDS_POSTED = 1, PCNTR_WILDCARDS_ENDED, PCNTR_WILDCARDS_LOST };

PCNTR_INLINE uint64_t pcntr_wildcards_key(uint64_t communicator_key, enum pcntr_wildcards which)
{
    return communicator_key + ((uint64_t)which << 40);
}

/* What the message that took that step needs from its peer. */
PCNTR_INLINE struct pcntr_need pcntr_message_need(uint64_t communicator_key, int pe, enum pcntr_side side,
                                                  uint64_t step, int tag)
{
    bool sends = side == PCNTR_SEND;
    return (struct pcntr_need){
        pcntr_message_key(communicator_key, pcntr_process.pe, sends ? PCNTR_RECEIVE : PCNTR_SEND), step, pe,
        sends ? PCNTR_MAY_NEED_RECEIVE : PCNTR_NEEDS_SEND, tag};
}

PCNTR_INLINE struct pcntr_need pcntr_wildcard_need(uint64_t communicator_key, int tag)
{
    return (struct pcntr_need){communicator_key ? pcntr_message_key(communicator_key, pcntr_process.pe, PCNTR_SEND) : 0,
                               0, PCNTR_NO_PE, PCNTR_NEEDS_ANYONE, tag};
}

/* Before a communicator's first message. One whose counters are to last is never closed. */
void pcntr_channels_open(uint64_t communicator_key, bool lasts);
void pcntr_channels_close(uint64_t communicator_key);

/* For a communicator that is never closed. NULL if memory ran out. */
struct pcntr_steps *pcntr_channel_counter(uint64_t communicator_key, uint64_t key);

/* Adds 1, 0 or -1 to a counter. Returns 1 more than its count before, or 0 if the communicator is not open. */
uint64_t pcntr_channel_add(uint64_t communicator_key, uint64_t key, int steps);

/* Whether a receive from any source is pending. */
static inline bool pcntr_channels_await_wildcards(uint64_t key)
{
    return pcntr_channel_add(key, pcntr_wildcards_key(key, PCNTR_WILDCARDS_POSTED), 0) !=
           pcntr_channel_add(key, pcntr_wildcards_key(key, PCNTR_WILDCARDS_ENDED), 0);
}

#pragma GCC visibility pop

#endif

/* A wrapped function, and what it is. */
#ifndef PCNTR_CALL_H
#define PCNTR_CALL_H

#include "base/cell.h"

/* Each source numbers its calls within its own range. */
enum { PCNTR_FIRST_MPI_CALL = 0, PCNTR_FIRST_SHMEM_CALL = 512, PCNTR_MAX_CALLS = 2560 };

enum {
#define PCNTR_TRAIT(name, word) PCNTR_BIT_OF_##name,
#include "core/traits.def"
#undef PCNTR_TRAIT
};

enum pcntr_trait {
#define PCNTR_TRAIT(name, word) PCNTR_CALL_##name = 1 << PCNTR_BIT_OF_##name,
#include "core/traits.def"
#undef PCNTR_TRAIT
    PCNTR_CALL_TRANSFERS = PCNTR_CALL_WRITES | PCNTR_CALL_READS,
    /* It ends a batch of transfers; see batches.h. */
    PCNTR_CALL_SYNCHRONIZES = PCNTR_CALL_MEETS | PCNTR_CALL_FLAG | PCNTR_CALL_REQUESTS | PCNTR_CALL_COMPLETES |
                              PCNTR_CALL_ORDERS | PCNTR_CALL_OPENS | PCNTR_CALL_CLOSES,
};

struct pcntr_call {
    const char *name;
    const char *kind; /* a label for people */
    uint16_t id;
    uint32_t traits;
};

/* Whether it has any of these. `call` can be NULL. */
PCNTR_INLINE bool pcntr_call_has(const struct pcntr_call *call, uint32_t traits)
{
    return call && call->traits & traits;
}

#endif

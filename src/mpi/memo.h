/* What one thread has learned about handles. It lapses when a count rises, as when a handle is freed and can come back.
 */
#ifndef PCNTR_MPI_MEMO_H
#define PCNTR_MPI_MEMO_H

#include <string.h>

#include "arch/adds.h"
#include "base/map.h"

/* All zeros is an empty one. */
struct pcntr_memo {
    struct pcntr_map map;
    uintptr_t generation; /* the count when it was filled, which starts at 1 */
};

PCNTR_INLINE void *pcntr_memo_get(const struct pcntr_memo *memo, const uintptr_t *count, uint64_t handle)
{
    return PCNTR_UNLIKELY(pcntr_differs(count, memo->generation)) ? NULL : pcntr_map_probe(&memo->map, handle)->value;
}

/* `generation` is the count from before the value was found out. Without memory nothing is kept. */
static inline void pcntr_memo_put(struct pcntr_memo *memo, uintptr_t generation, uint64_t handle, void *value)
{
    if (memo->generation != generation && memo->map.size) {
        memset(memo->map.cells, 0, (memo->map.mask + 1) * sizeof *memo->map.cells);
        memo->map.size = 0;
    }
    if (pcntr_map_put(&memo->map, handle, value))
        memo->generation = generation;
}

#endif

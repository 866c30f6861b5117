/* What the generated OpenSHMEM wrappers call. */
#ifndef PCNTR_SHMEM_WRAPPER_H
#define PCNTR_SHMEM_WRAPPER_H

#include "arch/arguments.h"
#include "core/batches.h"
#include "core/examine.h"
#include "core/trips.h"
#include "shmem/transfers.h"
#include "shmem/waits.h"

PCNTR_INLINE struct pcntr_thread *pcntr_shmem_enter(const struct pcntr_call *call, uintptr_t caller)
{
    struct pcntr_thread *thread = pcntr_enter_fast(call->id, caller);
    if (PCNTR_LIKELY(thread))
        return thread;
    return PCNTR_LOAD(pcntr_shmem_counts) ? pcntr_enter(call, caller) : NULL;
}

#define PCNTR_POLLED(found) pcntr_site_polled(pcntr_current_site(thread), found)

PCNTR_INLINE uint8_t pcntr_shmem_comparison(int given)
{
    static const uint8_t ours[] = {
        [SHMEM_CMP_EQ] = PCNTR_EQ + 1, [SHMEM_CMP_NE] = PCNTR_NE + 1, [SHMEM_CMP_GT] = PCNTR_GT + 1,
        [SHMEM_CMP_GE] = PCNTR_GE + 1, [SHMEM_CMP_LT] = PCNTR_LT + 1, [SHMEM_CMP_LE] = PCNTR_LE + 1};
    return (unsigned)given < sizeof ours ? (uint8_t)(ours[given] - 1) : PCNTR_COMPARISONS;
}

/* For the table. The first two are for one value, and the last for an array of them. */
#define PCNTR_FLAG(flag, comparison, value) PCNTR_FLAGS(flag, 1, NULL, comparison, value)
#define PCNTR_FLAGS(flags, count, excluded, comparison, value)                                                         \
    PCNTR_NOTE_FLAGS(flags, count, excluded, comparison, (uint64_t)(value), false)
#define PCNTR_FLAG_VECTOR(flags, count, excluded, comparison, values)                                                  \
    PCNTR_NOTE_FLAGS(flags, count, excluded, comparison, (uintptr_t)(values), true)
#define PCNTR_NOTE_FLAGS(flags, count, excluded, comparison, wanted, is_vector)                                        \
    pcntr_note_flag(&thread->flag, pcntr_marked_site(thread->marker),                                                  \
                    (struct pcntr_flag_wait){(uintptr_t)(flags), count, (uintptr_t)(excluded), wanted,                 \
                                             sizeof *(flags), pcntr_shmem_comparison(comparison),                      \
                                             (__typeof__(*(flags)))-1 < 1, is_vector})

/* A poll that returns a value has found something if that differs from the one before. `site` can be NULL. */
PCNTR_INLINE bool pcntr_site_sees_change(struct pcntr_site *site, uint64_t value)
{
    if (!site || site->source_cache[1] == value)
        return false;
    site->source_cache[1] = value;
    return true;
}

#endif

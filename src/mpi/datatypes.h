/* The sizes of buffers. A site remembers the size of one datatype, and a thread those of all that it has used. */
#ifndef PCNTR_MPI_DATATYPES_H
#define PCNTR_MPI_DATATYPES_H

#include "core/transfer.h"
#include "mpi/notes.h"

#pragma GCC visibility push(hidden)

extern uintptr_t pcntr_mpi_datatype_generation;

/* For any datatype. Returns whether the site remembers its size, or if it `searches` the thread, and then sets `bytes`.
 */
PCNTR_INLINE bool pcntr_mpi_knows_bytes(const struct pcntr_site *site, bool searches, int64_t count,
                                        MPI_Datatype datatype, uint64_t *bytes)
{
    if (PCNTR_LIKELY(!pcntr_differs(&site->source_cache[PCNTR_ELEMENT_TYPE], PCNTR_HANDLE(datatype)))) {
        *bytes = (uint64_t)count * site->source_cache[PCNTR_ELEMENT_SIZE];
        return true;
    }
    if (!searches)
        return false;
    uintptr_t size_plus_1 = (uintptr_t)pcntr_memo_get(&pcntr_mpi_of(site->thread)->sizes,
                                                      &pcntr_mpi_datatype_generation, PCNTR_HANDLE(datatype));
    *bytes = (uint64_t)count * (size_plus_1 - 1);
    return PCNTR_LIKELY(size_plus_1) || !count;
}

/* For a datatype that the library has accepted, since asking about another would call an error handler. If the call is
 * examined and no transfer, this also samples its blocks. */
uint64_t pcntr_mpi_ask_bytes(struct pcntr_site *site, int64_t count, MPI_Datatype datatype);

/* The same, where only a call on the `slow` path can be examined. */
PCNTR_INLINE uint64_t pcntr_mpi_bytes(struct pcntr_site *site, bool slow, int64_t count, MPI_Datatype datatype)
{
    uint64_t bytes;
    return !slow && pcntr_mpi_knows_bytes(site, false, count, datatype, &bytes)
               ? bytes
               : pcntr_mpi_ask_bytes(site, count, datatype);
}

/* Whether the site knows it as a predefined one. */
static inline bool pcntr_mpi_has_plain_datatype(const struct pcntr_site *site, MPI_Datatype datatype)
{
    return !pcntr_differs(&site->source_cache[PCNTR_ELEMENT_TYPE], PCNTR_HANDLE(datatype)) &&
           !PCNTR_LOAD(pcntr_notes_of(site)->has_derived_datatype);
}

/* Before MPI_Type_free, after which a handle can come back with another size. */
void pcntr_mpi_datatype_going(void);

#pragma GCC visibility pop

#endif

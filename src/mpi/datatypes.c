#include "mpi/datatypes.h"

#include "core/examine.h"
#include "core/transfer.h"
#include "mpi/blocks.h"

static __attribute__((noinline)) uint64_t ask(struct pcntr_site *site, int64_t count, MPI_Datatype datatype)
{
    MPI_Count size = 0;
    if (!datatype || datatype == MPI_DATATYPE_NULL || REAL(Type_size_x)(datatype, &size) != MPI_SUCCESS || size < 0)
        return 0;
    uint64_t bytes = (uint64_t)count * (uint64_t)size;
    /* A derived type is asked every time, since its handle can be freed and come back with another size. */
    if (site && pcntr_mpi_is_predefined(datatype)) {
        site->source_cache[PCNTR_ELEMENT_TYPE] = PCNTR_HANDLE(datatype);
        site->source_cache[PCNTR_ELEMENT_SIZE] = (uint64_t)size;
    } else if (pcntr_site_is_examined(site) && !site->transfers) {
        pcntr_site_note_blocks(site, pcntr_mpi_count_blocks(count, datatype), bytes);
    }
    return bytes;
}

uint64_t pcntr_mpi_bytes(struct pcntr_thread *thread, int64_t count, MPI_Datatype datatype)
{
    struct pcntr_site *site = pcntr_current_site(thread);
    if (count <= 0)
        return 0;
    if (site && site->source_cache[PCNTR_ELEMENT_TYPE] == PCNTR_HANDLE(datatype))
        return (uint64_t)count * site->source_cache[PCNTR_ELEMENT_SIZE];
    return ask(site, count, datatype);
}

#include "mpi/datatypes.h"

#include "core/examine.h"
#include "mpi/blocks.h"
#include "mpi/library.h"

uintptr_t pcntr_mpi_datatype_generation = 1;

static struct pcntr_site *sites_with_derived;
static pthread_mutex_t derived_lock = PTHREAD_MUTEX_INITIALIZER;

static void remember_at(struct pcntr_site *site, MPI_Datatype datatype, uint64_t size, bool is_derived)
{
    struct pcntr_mpi_site *notes = pcntr_notes_of(site);
    pcntr_mpi_lock(&derived_lock);
    site->source_cache[PCNTR_ELEMENT_SIZE] = size;
    PCNTR_STORE(site->source_cache[PCNTR_ELEMENT_TYPE], PCNTR_HANDLE(datatype));
    if (is_derived && !notes->has_derived_datatype) {
        PCNTR_STORE(notes->has_derived_datatype, true);
        notes->next_with_datatype = sites_with_derived;
        sites_with_derived = site;
    }
    pcntr_mpi_unlock(&derived_lock);
}

static __attribute__((noinline)) uint64_t ask(struct pcntr_site *site, int64_t count, MPI_Datatype datatype)
{
    MPI_Count size = 0;
    uintptr_t generation = PCNTR_LOAD(pcntr_mpi_datatype_generation);
    if (!datatype || datatype == MPI_DATATYPE_NULL || REAL(Type_size_x)(datatype, &size) != MPI_SUCCESS || size < 0)
        return 0;
    uint64_t bytes = (uint64_t)count * (uint64_t)size;
    bool is_derived = !pcntr_mpi_is_predefined(datatype);
    if (!is_derived || PCNTR_MPI_SEES_EVERY_CALL) {
        pcntr_memo_put(&pcntr_mpi_of(site->thread)->sizes, generation, PCNTR_HANDLE(datatype),
                       (void *)(uintptr_t)(size + 1));
        remember_at(site, datatype, (uint64_t)size, is_derived);
    }
    if (is_derived && pcntr_site_is_examined(site) && !site->transfers)
        pcntr_site_note_blocks(site, pcntr_mpi_count_blocks(count, datatype), bytes);
    return bytes;
}

uint64_t pcntr_mpi_ask_bytes(struct pcntr_site *site, int64_t count, MPI_Datatype datatype)
{
    uint64_t bytes = 0;
    if (count <= 0)
        return 0;
    /* A transfer's fast path knows only its site's datatype. */
    bool may_recall =
        pcntr_site_is_examined(site) || site->transfers ? pcntr_mpi_has_plain_datatype(site, datatype) : true;
    return may_recall && pcntr_mpi_knows_bytes(site, true, count, datatype, &bytes) ? bytes
                                                                                    : ask(site, count, datatype);
}

void pcntr_mpi_datatype_going(void)
{
    pcntr_mpi_lock(&derived_lock);
    pcntr_add(&pcntr_mpi_datatype_generation, 1);
    for (; sites_with_derived; sites_with_derived = pcntr_notes_of(sites_with_derived)->next_with_datatype) {
        PCNTR_STORE(sites_with_derived->source_cache[PCNTR_ELEMENT_TYPE], PCNTR_NO_HANDLE);
        PCNTR_STORE(pcntr_notes_of(sites_with_derived)->has_derived_datatype, false);
    }
    pcntr_mpi_unlock(&derived_lock);
}

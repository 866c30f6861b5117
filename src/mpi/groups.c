#include "mpi/groups.h"

#include <stdlib.h>

#include "core/log.h"
#include "core/waits.h"
#include "mpi/runtime.h"

static struct pcntr_map translated; /* by handle */
static pthread_mutex_t translated_lock = PTHREAD_MUTEX_INITIALIZER;

static struct pcntr_group *translate(MPI_Group group, int size, MPI_Group world)
{
    int *ranks = calloc(2 * (size_t)size + 1, sizeof *ranks);
    if (!ranks) {
        pcntr_warn_out_of_memory();
        return NULL;
    }
    int *pes = ranks + size;
    for (int rank = 0; rank < size; rank++)
        ranks[rank] = rank;
    struct pcntr_group *members = NULL;
    if (REAL(Group_translate_ranks)(group, size, ranks, world, pes) == MPI_SUCCESS) {
        for (int rank = 0; rank < size; rank++)
            pes[rank] = pes[rank] == MPI_UNDEFINED ? PCNTR_NO_PE : pes[rank];
        members = pcntr_group_private(pes, size);
    }
    free(ranks);
    return members;
}

struct pcntr_group *pcntr_mpi_group_members(MPI_Group group)
{
    MPI_Group world;
    int size;
    if (REAL(Group_size)(group, &size) != MPI_SUCCESS || !pcntr_mpi_world_group(&world))
        return NULL;
    /* Translating takes time in the square of the size on some libraries. */
    struct pcntr_group *members =
        group == world || size == 0 ? pcntr_group_private(NULL, size) : translate(group, size, world);
    REAL(Group_free)(&world);
    return members;
}

int pcntr_mpi_group_index(MPI_Group group)
{
    pcntr_mpi_lock(&translated_lock);
    struct pcntr_group *shared = pcntr_map_get(&translated, PCNTR_HANDLE(group));
    /* Shared groups are never freed, so only the cap on records bounds them. */
    if (!shared && !pcntr_waits_have_stopped()) {
        struct pcntr_group *members = pcntr_mpi_group_members(group);
        shared = members ? pcntr_group_share(members) : NULL;
        free(members);
        if (shared)
            pcntr_map_put(&translated, PCNTR_HANDLE(group), shared);
    }
    pcntr_mpi_unlock(&translated_lock);
    return shared ? shared->index : PCNTR_NONE;
}

void pcntr_mpi_group_going(MPI_Group group)
{
    pcntr_mpi_lock(&translated_lock);
    pcntr_map_remove(&translated, PCNTR_HANDLE(group));
    pcntr_mpi_unlock(&translated_lock);
}

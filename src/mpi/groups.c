#include "mpi/groups.h"

#include "arch/adds.h"
#include "base/log.h"
#include "base/memory.h"
#include "mpi/library.h"
#include "waits/waits.h"

struct known_group {
    struct pcntr_group *members; /* NULL until they are needed */
    const struct pcntr_group *shared;
    int64_t references; /* a library can give out one handle several times */
};

uintptr_t pcntr_mpi_group_generation = 1;

static struct pcntr_map translated; /* by handle */
static pthread_mutex_t translated_lock = PTHREAD_MUTEX_INITIALIZER;

static struct pcntr_group *translate(MPI_Group group, int size, MPI_Group world)
{
    int *ranks = pcntr_allocate((2 * (size_t)size + 1) * sizeof *ranks);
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
    pcntr_free(ranks);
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

/* With translated_lock held. */
static struct known_group *learn(MPI_Group group)
{
    struct known_group *known = pcntr_allocate(sizeof *known);
    if (!known || !pcntr_map_put(&translated, PCNTR_HANDLE(group), known)) {
        pcntr_free(known);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    return known;
}

static struct known_group *find(MPI_Group group, bool accepted)
{
    struct known_group *known = pcntr_map_get(&translated, PCNTR_HANDLE(group));
    if (!known && accepted)
        known = learn(group);
    if (known && !known->members)
        known->members = pcntr_mpi_group_members(group);
    return known && known->members ? known : NULL;
}

const struct pcntr_group *pcntr_mpi_known_group(MPI_Group group, bool accepted)
{
    pcntr_mpi_lock(&translated_lock);
    const struct known_group *known = find(group, accepted);
    pcntr_mpi_unlock(&translated_lock);
    return known ? known->members : NULL;
}

int pcntr_mpi_group_index(MPI_Group group)
{
    pcntr_mpi_lock(&translated_lock);
    struct known_group *known = find(group, true);
    /* Shared groups are never freed, so none is added once the wait records have reached their limit. */
    if (known && !known->shared && !pcntr_waits_have_stopped())
        known->shared = pcntr_group_share(known->members);
    int index = known && known->shared ? known->shared->index : PCNTR_NONE;
    pcntr_mpi_unlock(&translated_lock);
    return index;
}

void pcntr_mpi_group_made(MPI_Group group)
{
    pcntr_mpi_lock(&translated_lock);
    struct known_group *known = pcntr_map_get(&translated, PCNTR_HANDLE(group));
    known = known ? known : learn(group);
    if (known)
        known->references++;
    pcntr_mpi_unlock(&translated_lock);
}

void pcntr_mpi_group_going(MPI_Group group)
{
    pcntr_mpi_lock(&translated_lock);
    struct known_group *known = pcntr_map_get(&translated, PCNTR_HANDLE(group));
    if (known && --known->references <= 0) {
        pcntr_add(&pcntr_mpi_group_generation, 1);
        pcntr_map_remove(&translated, PCNTR_HANDLE(group));
        pcntr_free(known->members);
        pcntr_free(known);
    }
    pcntr_mpi_unlock(&translated_lock);
}

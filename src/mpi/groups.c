#include "mpi/groups.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/log.h"
#include "mpi/runtime.h"

static int keyval = MPI_KEYVAL_INVALID;
static pthread_mutex_t keyval_lock = PTHREAD_MUTEX_INITIALIZER;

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
        members = pcntr_group_of(pes, size);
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
    struct pcntr_group *members = group == world ? pcntr_group_of(NULL, size) : translate(group, size, world);
    REAL(Group_free)(&world);
    return members;
}

static int copy_members(MPI_Comm communicator, int key, void *state, void *members, void *copy, int *copied)
{
    (void)communicator, (void)key, (void)state;
    *(void **)copy = members;
    *copied = 1;
    return MPI_SUCCESS;
}

static int drop_members(MPI_Comm communicator, int key, void *members, void *state)
{
    (void)communicator, (void)key, (void)members, (void)state;
    return MPI_SUCCESS;
}

static int members_keyval(void)
{
    pthread_mutex_lock(&keyval_lock);
    if (keyval == MPI_KEYVAL_INVALID)
        REAL(Comm_create_keyval)(copy_members, drop_members, &keyval, NULL);
    int key = keyval;
    pthread_mutex_unlock(&keyval_lock);
    return key;
}

struct pcntr_group *pcntr_mpi_members(MPI_Comm communicator)
{
    struct pcntr_group *members = NULL;
    int key = members_keyval();
    int found = 0;
    if (key != MPI_KEYVAL_INVALID && REAL(Comm_get_attr)(communicator, key, &members, &found) == MPI_SUCCESS && found)
        return members;
    MPI_Group group;
    if (REAL(Comm_group)(communicator, &group) != MPI_SUCCESS)
        return NULL;
    members = pcntr_mpi_group_members(group);
    REAL(Group_free)(&group);
    if (members && key != MPI_KEYVAL_INVALID)
        REAL(Comm_set_attr)(communicator, key, members);
    return members;
}

void pcntr_mpi_forget_members(void)
{
    pthread_mutex_lock(&keyval_lock);
    if (keyval != MPI_KEYVAL_INVALID)
        REAL(Comm_free_keyval)(&keyval);
    keyval = MPI_KEYVAL_INVALID;
    pthread_mutex_unlock(&keyval_lock);
}

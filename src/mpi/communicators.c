#include "mpi/communicators.h"

#include <stdlib.h>

#include "core/log.h"
#include "core/tallies.h"
#include "mpi/groups.h"
#include "mpi/runtime.h"

enum { WORLD_ORIGIN = 1, SELF_ORIGIN = 2, CACHE_BITS = 3, MOST_FOUNDINGS = 65536 };

static int keyval = MPI_KEYVAL_INVALID;
static struct pcntr_mpi_communicator *listed;
static struct pcntr_map foundings; /* how many were founded with the same members and tag */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
/* The library may hold a lock of its own when it calls `detach`, so no attribute call is made under this one. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

/* Raised whenever one goes, since its handle can come back. */
static uint64_t generation = 1;

static PCNTR_THREAD_LOCAL struct cached {
    MPI_Comm handle;
    uint64_t generation;
    struct pcntr_mpi_communicator *communicator;
} cache[1 << CACHE_BITS];

static PCNTR_THREAD_LOCAL uint64_t duplicate_origin;

static struct pcntr_mpi_communicator *make(const char *kind, uint64_t origin, const struct pcntr_site *site)
{
    struct pcntr_mpi_communicator *communicator = malloc(sizeof *communicator);
    if (communicator)
        *communicator = (struct pcntr_mpi_communicator){
            .kind = kind, .origin = origin, .site = site ? site->id : 0, .references = 1};
    else
        pcntr_warn_out_of_memory();
    return communicator;
}

void pcntr_mpi_communicator_hold(struct pcntr_mpi_communicator *communicator)
{
    if (pcntr_mpi_threads_run_at_once)
        __atomic_fetch_add(&communicator->references, 1, __ATOMIC_RELAXED);
    else
        communicator->references++;
}

void pcntr_mpi_communicator_release(struct pcntr_mpi_communicator *communicator)
{
    if (pcntr_mpi_threads_run_at_once ? __atomic_sub_fetch(&communicator->references, 1, __ATOMIC_ACQ_REL)
                                      : --communicator->references)
        return;
    free(communicator->peers);
    free(communicator);
}

static int inherit(MPI_Comm parent, int key, void *state, void *original, void *copy, int *copied)
{
    (void)parent, (void)key, (void)state, (void)original;
    struct pcntr_mpi_communicator *child =
        duplicate_origin ? make("made", duplicate_origin, pcntr_self->current) : NULL;
    duplicate_origin = 0;
    *(void **)copy = child;
    *copied = child != NULL;
    return MPI_SUCCESS;
}

static int detach(MPI_Comm handle, int key, void *attribute, void *state)
{
    (void)handle, (void)key, (void)state;
    struct pcntr_mpi_communicator *communicator = attribute;
    pthread_mutex_lock(&list_lock);
    pcntr_add(&generation, 1);
    if (communicator->link) {
        *communicator->link = communicator->next;
        if (communicator->next)
            communicator->next->link = communicator->link;
    }
    pthread_mutex_unlock(&list_lock);
    pcntr_mpi_communicator_release(communicator);
    return MPI_SUCCESS;
}

/* With registry_lock held, like the three after it. */
static bool has_keyval(void)
{
    return keyval != MPI_KEYVAL_INVALID || REAL(Comm_create_keyval)(inherit, detach, &keyval, NULL) == MPI_SUCCESS;
}

static struct pcntr_mpi_communicator *attach(MPI_Comm handle, struct pcntr_mpi_communicator *communicator)
{
    if (communicator && has_keyval() && REAL(Comm_set_attr)(handle, keyval, communicator) == MPI_SUCCESS)
        return communicator;
    free(communicator);
    return NULL;
}

static struct pcntr_group *members_of(MPI_Comm handle, int (*get_group)(MPI_Comm, MPI_Group *))
{
    MPI_Group group;
    if (get_group(handle, &group) != MPI_SUCCESS)
        return NULL;
    struct pcntr_group *members = pcntr_mpi_group_members(group);
    REAL(Group_free)(&group);
    return members;
}

/* Left until first use, since many communicators carry only collectives. */
static bool find_members(struct pcntr_mpi_communicator *communicator, MPI_Comm handle)
{
    int is_inter = 0;
    REAL(Comm_test_inter)(handle, &is_inter);
    struct pcntr_group *local = is_inter ? members_of(handle, REAL(Comm_group)) : NULL;
    uint64_t local_hash = local ? local->hash : 0;
    free(local);
    communicator->peers = members_of(handle, is_inter ? REAL(Comm_remote_group) : REAL(Comm_group));
    if (!communicator->peers)
        return false;
    communicator->is_inter = is_inter;
    /* A sum, so that both sides of an intercommunicator agree. */
    if (communicator->origin)
        communicator->key = pcntr_hash(pcntr_hash(0, communicator->origin), communicator->peers->hash + local_hash);
    pthread_mutex_lock(&list_lock);
    communicator->handle = handle;
    communicator->link = &listed;
    communicator->next = listed;
    if (listed)
        listed->link = &communicator->next;
    listed = communicator;
    pthread_mutex_unlock(&list_lock);
    return true;
}

static struct pcntr_mpi_communicator *look_up(MPI_Comm handle)
{
    struct pcntr_mpi_communicator *communicator = NULL;
    int found = 0;
    if (!has_keyval() || REAL(Comm_get_attr)(handle, keyval, &communicator, &found) != MPI_SUCCESS)
        return NULL;
    if (!found)
        communicator = attach(handle, handle == MPI_COMM_WORLD  ? make("world", WORLD_ORIGIN, NULL)
                                      : handle == MPI_COMM_SELF ? make("self", SELF_ORIGIN, NULL)
                                                                : make("made", 0, NULL));
    return communicator && (communicator->peers || find_members(communicator, handle)) ? communicator : NULL;
}

struct pcntr_mpi_communicator *pcntr_mpi_communicator(MPI_Comm handle)
{
    struct cached *cached = &cache[PCNTR_HANDLE(handle) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
    uint64_t present = PCNTR_LOAD(generation);
    if (PCNTR_LIKELY(cached->handle == handle && cached->generation == present))
        return cached->communicator;
    /* Asking would raise the error that belongs to the program's own call. */
    if (!handle || handle == MPI_COMM_NULL)
        return NULL;
    pthread_mutex_lock(&registry_lock);
    struct pcntr_mpi_communicator *communicator = look_up(handle);
    pthread_mutex_unlock(&registry_lock);
    if (communicator)
        *cached = (struct cached){handle, present, communicator};
    return communicator;
}

uint32_t pcntr_mpi_communicator_number(struct pcntr_mpi_communicator *communicator)
{
    static pthread_mutex_t naming_lock = PTHREAD_MUTEX_INITIALIZER;
    if (PCNTR_LIKELY(PCNTR_LOAD(communicator->named)))
        return communicator->number;
    pthread_mutex_lock(&naming_lock);
    if (!communicator->named)
        communicator->number = pcntr_name_communicator((struct pcntr_communicator_record){
            communicator->kind, communicator->key, communicator->peers->size, communicator->site});
    PCNTR_STORE(communicator->named, true);
    pthread_mutex_unlock(&naming_lock);
    return communicator->number;
}

uint64_t pcntr_mpi_next_child(MPI_Comm parent)
{
    struct pcntr_mpi_communicator *communicator = pcntr_mpi_communicator(parent);
    return communicator && communicator->key ? pcntr_hash(communicator->key, ++communicator->children) : 0;
}

void pcntr_mpi_communicator_made(struct pcntr_thread *thread, MPI_Comm parent, MPI_Comm child)
{
    uint64_t origin = pcntr_mpi_next_child(parent);
    if (child == MPI_COMM_NULL)
        return;
    pthread_mutex_lock(&registry_lock);
    attach(child, make("made", origin, thread->current));
    pthread_mutex_unlock(&registry_lock);
}

void pcntr_mpi_communicator_founded(struct pcntr_thread *thread, MPI_Comm handle, int tag)
{
    if (handle == MPI_COMM_NULL)
        return;
    pthread_mutex_lock(&registry_lock);
    struct pcntr_mpi_communicator *communicator =
        attach(handle, make("made", pcntr_hash(UINT64_MAX, (uint32_t)tag), thread->current));
    if (communicator && find_members(communicator, handle)) {
        uintptr_t count = (uintptr_t)pcntr_map_get(&foundings, communicator->key) + 1;
        bool counted = (count > 1 || foundings.size < MOST_FOUNDINGS) &&
                       pcntr_map_put(&foundings, communicator->key, (void *)count);
        communicator->key = counted ? pcntr_hash(communicator->key, count) : 0;
    }
    pthread_mutex_unlock(&registry_lock);
}

void pcntr_mpi_duplicate_begins(MPI_Comm parent)
{
    duplicate_origin = pcntr_mpi_next_child(parent);
}

void pcntr_mpi_duplicate_ends(void)
{
    duplicate_origin = 0;
}

void pcntr_mpi_visit_communicators(void (*visit)(struct pcntr_mpi_communicator *communicator))
{
    pthread_mutex_lock(&list_lock);
    PCNTR_EACH (communicator, listed)
        visit(communicator);
    pthread_mutex_unlock(&list_lock);
}

void pcntr_mpi_forget_communicators(void)
{
    pthread_mutex_lock(&registry_lock);
    if (keyval != MPI_KEYVAL_INVALID)
        REAL(Comm_free_keyval)(&keyval);
    keyval = MPI_KEYVAL_INVALID;
    pthread_mutex_unlock(&registry_lock);
    pthread_mutex_lock(&list_lock);
    pcntr_add(&generation, 1);
    for (; listed; listed = listed->next)
        listed->link = NULL;
    pthread_mutex_unlock(&list_lock);
}

#include "mpi/communicators.h"

#include "base/log.h"
#include "base/memory.h"
#include "mpi/bounds.h"
#include "mpi/groups.h"
#include "mpi/library.h"
#include "mpi/tallies.h"

enum { WORLD_ORIGIN = 1, SELF_ORIGIN = 2, MOST_FOUNDINGS = 65536 };

static int keyval = MPI_KEYVAL_INVALID;
static struct pcntr_mpi_communicator *listed;
static struct pcntr_map live;      /* by handle, those that the library is known to accept; list_lock held */
static struct pcntr_map foundings; /* how many communicators without a parent have had the same members and tag */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
/* The library may hold a lock of its own when it calls `detach`, so no attribute call is made under this one. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

uintptr_t pcntr_mpi_communicator_generation = 1;

/* During MPI_Comm_idup. */
static PCNTR_THREAD_LOCAL uint64_t duplicate_origin;
static PCNTR_THREAD_LOCAL struct pcntr_mpi_communicator *duplicate;

/* During MPI_Comm_free. */
static PCNTR_THREAD_LOCAL struct pcntr_mpi_freeing freeing;

/* With list_lock held. */
static void empty_caches(void)
{
    pcntr_add(&pcntr_mpi_communicator_generation, 1);
    pcntr_tallies_end_readiness();
}

static struct pcntr_mpi_communicator *make(const char *kind, uint64_t origin, const struct pcntr_site *site)
{
    struct pcntr_mpi_communicator *communicator = pcntr_allocate(sizeof *communicator);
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
    pcntr_free(communicator->peers);
    pcntr_free(communicator->neighbours);
    pcntr_free(communicator);
}

static uint64_t key_of(uint64_t origin, uint64_t members_hash)
{
    return origin ? pcntr_hash(pcntr_hash(0, origin), members_hash) : 0;
}

static void start_meetings(struct pcntr_mpi_communicator *communicator, uint64_t key)
{
    pcntr_meetings_start(&communicator->meetings, key, communicator->kind, communicator->site,
                         communicator->is_inter ? NULL : communicator->peers);
}

static int inherit(MPI_Comm parent, int key, void *state, void *original, void *copy, int *copied)
{
    (void)parent, (void)key, (void)state;
    struct pcntr_mpi_communicator *child =
        duplicate_origin ? make("made", duplicate_origin, pcntr_current_site(pcntr_self)) : NULL;
    if (child)
        start_meetings(child, key_of(child->origin, ((const struct pcntr_mpi_communicator *)original)->members_hash));
    duplicate_origin = 0;
    duplicate = child;
    *(void **)copy = child;
    *copied = child != NULL;
    return MPI_SUCCESS;
}

static int detach(MPI_Comm handle, int key, void *attribute, void *state)
{
    (void)handle, (void)key, (void)state;
    struct pcntr_mpi_communicator *communicator = attribute;
    pthread_mutex_lock(&list_lock);
    empty_caches();
    if (pcntr_map_get(&live, PCNTR_HANDLE(communicator->handle)) == communicator)
        pcntr_map_remove(&live, PCNTR_HANDLE(communicator->handle));
    if (communicator->link) {
        *communicator->link = communicator->next;
        if (communicator->next)
            communicator->next->link = communicator->link;
    }
    pthread_mutex_unlock(&list_lock);
    pcntr_meetings_end(&communicator->meetings);
    /* The tallies of one that has a number point to its counters for good. */
    if (communicator->named && !communicator->number)
        pcntr_channels_close(communicator->key);
    if (!communicator->has_usual_wildcards || !pcntr_channels_await_wildcards(communicator->key))
        pcntr_mpi_communicator_release(communicator);
    return MPI_SUCCESS;
}

static bool is_being_freed(MPI_Comm handle)
{
    return freeing.is_under_way && freeing.handle == handle;
}

static void note_live(MPI_Comm handle, struct pcntr_mpi_communicator *communicator)
{
    pthread_mutex_lock(&list_lock);
    /* An error handler can have jumped out of the call. */
    freeing.is_under_way &= !is_being_freed(handle);
    communicator->handle = handle;
    pcntr_map_put(&live, PCNTR_HANDLE(handle), communicator);
    pthread_mutex_unlock(&list_lock);
}

/* With registry_lock held, like the five after it. */
static bool has_keyval(void)
{
    return keyval != MPI_KEYVAL_INVALID ||
           (!pcntr_mpi_is_ending && REAL(Comm_create_keyval)(inherit, detach, &keyval, NULL) == MPI_SUCCESS);
}

static struct pcntr_mpi_communicator *attach(MPI_Comm handle, struct pcntr_mpi_communicator *communicator)
{
    if (communicator && has_keyval() && REAL(Comm_set_attr)(handle, keyval, communicator) == MPI_SUCCESS) {
        note_live(handle, communicator);
        return communicator;
    }
    pcntr_free(communicator);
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

static void ask_members(struct pcntr_mpi_communicator *communicator, MPI_Comm handle)
{
    int is_inter = 0;
    REAL(Comm_test_inter)(handle, &is_inter);
    struct pcntr_group *local = is_inter ? members_of(handle, REAL(Comm_group)) : NULL;
    uint64_t local_hash = local ? local->hash : 0;
    pcntr_free(local);
    communicator->peers = members_of(handle, is_inter ? REAL(Comm_remote_group) : REAL(Comm_group));
    if (!communicator->peers)
        return;
    communicator->is_inter = is_inter;
    /* A sum, so that both sides of an intercommunicator agree. */
    communicator->members_hash = communicator->peers->hash + local_hash;
    REAL(Comm_rank)(handle, &communicator->rank);
}

/* A duplicate has those of its `original`, which is otherwise NULL. Asking can take time in the square of the size. */
static bool find_members(struct pcntr_mpi_communicator *communicator, MPI_Comm handle,
                         const struct pcntr_mpi_communicator *original)
{
    if (original) {
        communicator->peers = pcntr_group_copy(original->peers);
        communicator->is_inter = original->is_inter;
        communicator->members_hash = original->members_hash;
        communicator->rank = original->rank;
    } else {
        ask_members(communicator, handle);
    }
    if (!communicator->peers)
        return false;
    communicator->key = key_of(communicator->origin, communicator->members_hash);
    pthread_mutex_lock(&list_lock);
    communicator->link = &listed;
    communicator->next = listed;
    if (listed)
        listed->link = &communicator->next;
    listed = communicator;
    pthread_mutex_unlock(&list_lock);
    return true;
}

static bool errors_are_fatal(MPI_Comm handle)
{
    MPI_Errhandler handler;
    if (REAL(Comm_get_errhandler)(handle, &handler) != MPI_SUCCESS)
        return false;
    bool fatal = handler == MPI_ERRORS_ARE_FATAL;
    REAL(Errhandler_free)(&handler);
    return fatal;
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
    if (!communicator || !(communicator->peers || find_members(communicator, handle, NULL)))
        return NULL;
    PCNTR_STORE(communicator->errors_are_fatal, errors_are_fatal(handle));
    if (!communicator->is_plain && communicator->key && !communicator->is_inter)
        communicator->is_plain = true;
    start_meetings(communicator, communicator->key);
    return communicator;
}

static struct pcntr_mpi_communicator *find_live(MPI_Comm handle)
{
    pthread_mutex_lock(&list_lock);
    struct pcntr_mpi_communicator *communicator = pcntr_map_get(&live, PCNTR_HANDLE(handle));
    pthread_mutex_unlock(&list_lock);
    return communicator;
}

static bool is_live(MPI_Comm handle)
{
    return find_live(handle) || (pcntr_mpi_has_world && (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF));
}

/* For a destructor's call. The library is then taking the communicator's attributes apart, and must not be asked. */
static struct pcntr_mpi_communicator *find_without_asking(MPI_Comm handle, bool accepted)
{
    struct pcntr_mpi_communicator *communicator = is_being_freed(handle) ? freeing.communicator : find_live(handle);
    if (communicator && communicator->peers)
        return communicator;
    if (accepted)
        pcntr_mpi_note_missed_call(false);
    return NULL;
}

static __attribute__((noinline)) struct pcntr_mpi_communicator *fill(MPI_Comm handle, bool accepted)
{
    uintptr_t generation = PCNTR_LOAD(pcntr_mpi_communicator_generation);
    if (handle == MPI_COMM_NULL)
        return NULL;
    if (pcntr_mpi_is_ending || is_being_freed(handle))
        return find_without_asking(handle, accepted);
    if (!accepted && !is_live(handle))
        return NULL;
    pthread_mutex_lock(&registry_lock);
    struct pcntr_mpi_communicator *communicator = look_up(handle);
    pthread_mutex_unlock(&registry_lock);
    if (communicator && pcntr_is_attached())
        pcntr_memo_put(&pcntr_mpi_of(pcntr_self)->communicators, generation, PCNTR_HANDLE(handle), communicator);
    return communicator;
}

PCNTR_INLINE struct pcntr_mpi_communicator *find(MPI_Comm handle, bool accepted)
{
    struct pcntr_mpi_communicator *communicator = pcntr_mpi_recall_communicator(pcntr_self, handle);
    return PCNTR_LIKELY(communicator) ? communicator : fill(handle, accepted);
}

struct pcntr_mpi_communicator *pcntr_mpi_communicator(MPI_Comm handle)
{
    return find(handle, true);
}

struct pcntr_mpi_communicator *pcntr_mpi_known_communicator(MPI_Comm handle)
{
    return find(handle, false);
}

bool pcntr_mpi_errors_are_fatal(MPI_Comm handle)
{
    const struct pcntr_mpi_communicator *own = pcntr_mpi_communicator(handle);
    return own && PCNTR_LOAD(own->errors_are_fatal) && pcntr_mpi_has_world && errors_are_fatal(MPI_COMM_WORLD) &&
           errors_are_fatal(MPI_COMM_SELF);
}

void pcntr_mpi_handlers_changed(void)
{
    pthread_mutex_lock(&list_lock);
    empty_caches();
    pthread_mutex_unlock(&list_lock);
}

uint32_t pcntr_mpi_communicator_number(struct pcntr_mpi_communicator *communicator)
{
    static pthread_mutex_t naming_lock = PTHREAD_MUTEX_INITIALIZER;
    if (PCNTR_LIKELY(PCNTR_LOAD(communicator->named)))
        return communicator->number;
    pthread_mutex_lock(&naming_lock);
    if (!communicator->named) {
        communicator->number = pcntr_name_communicator((struct pcntr_communicator_record){
            communicator->kind, communicator->key, communicator->peers->size, communicator->site});
        pcntr_channels_open(communicator->key, communicator->number);
    }
    PCNTR_STORE(communicator->named, true);
    pthread_mutex_unlock(&naming_lock);
    return communicator->number;
}

uint64_t pcntr_mpi_next_child(MPI_Comm parent)
{
    struct pcntr_mpi_communicator *communicator = pcntr_mpi_communicator(parent);
    return communicator && communicator->key ? pcntr_hash(communicator->key, ++communicator->children) : 0;
}

void pcntr_mpi_communicator_made(struct pcntr_thread *thread, MPI_Comm parent, MPI_Comm child, bool is_duplicate)
{
    const struct pcntr_mpi_communicator *original = is_duplicate ? pcntr_mpi_communicator(parent) : NULL;
    uint64_t origin = pcntr_mpi_next_child(parent);
    if (child == MPI_COMM_NULL)
        return;
    pthread_mutex_lock(&registry_lock);
    struct pcntr_mpi_communicator *communicator = attach(child, make("made", origin, pcntr_current_site(thread)));
    if (communicator && find_members(communicator, child, original))
        start_meetings(communicator, communicator->key);
    pthread_mutex_unlock(&registry_lock);
}

void pcntr_mpi_communicator_founded(struct pcntr_thread *thread, MPI_Comm handle, int tag)
{
    if (handle == MPI_COMM_NULL)
        return;
    pthread_mutex_lock(&registry_lock);
    struct pcntr_mpi_communicator *communicator =
        attach(handle, make("made", pcntr_hash(UINT64_MAX, (uint32_t)tag), pcntr_current_site(thread)));
    if (communicator && find_members(communicator, handle, NULL)) {
        uintptr_t count = (uintptr_t)pcntr_map_get(&foundings, communicator->key) + 1;
        bool counted = (count > 1 || foundings.size < MOST_FOUNDINGS) &&
                       pcntr_map_put(&foundings, communicator->key, (void *)count);
        communicator->key = counted ? pcntr_hash(communicator->key, count) : 0;
        start_meetings(communicator, communicator->key);
    }
    pthread_mutex_unlock(&registry_lock);
}

void pcntr_mpi_duplicate_begins(MPI_Comm parent)
{
    duplicate = NULL;
    duplicate_origin = pcntr_mpi_known_communicator(parent) ? pcntr_mpi_next_child(parent) : 0;
}

void pcntr_mpi_duplicate_ends(const MPI_Comm *child)
{
    if (child && duplicate)
        note_live(*child, duplicate);
    duplicate_origin = 0;
}

struct pcntr_mpi_freeing pcntr_mpi_freeing_begins(MPI_Comm handle, struct pcntr_mpi_communicator *communicator)
{
    struct pcntr_mpi_freeing outer = freeing;
    if (communicator)
        pcntr_mpi_communicator_hold(communicator);
    freeing = (struct pcntr_mpi_freeing){true, handle, communicator};
    return outer;
}

void pcntr_mpi_freeing_ends(struct pcntr_mpi_freeing outer)
{
    if (freeing.communicator)
        pcntr_mpi_communicator_release(freeing.communicator);
    freeing = outer;
}

bool pcntr_mpi_runs_destructors(void)
{
    return freeing.is_under_way || pcntr_mpi_is_ending;
}

void pcntr_mpi_visit_communicators(void (*visit)(struct pcntr_mpi_communicator *communicator))
{
    pthread_mutex_lock(&list_lock);
    PCNTR_EACH (communicator, listed)
        visit(communicator);
    pthread_mutex_unlock(&list_lock);
}

void pcntr_mpi_release_communicators(void)
{
    pthread_mutex_lock(&registry_lock);
    if (keyval != MPI_KEYVAL_INVALID)
        REAL(Comm_free_keyval)(&keyval);
    keyval = MPI_KEYVAL_INVALID;
    pthread_mutex_unlock(&registry_lock);
    pthread_mutex_lock(&list_lock);
    empty_caches();
    for (; listed; listed = listed->next)
        listed->link = NULL;
    pthread_mutex_unlock(&list_lock);
}

void pcntr_mpi_forget_communicators(void)
{
    pthread_mutex_lock(&list_lock);
    pcntr_free(live.cells);
    live = (struct pcntr_map){0};
    pthread_mutex_unlock(&list_lock);
}

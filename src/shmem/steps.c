#include "shmem/steps.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/modules.h"
#include "core/meetings.h"
#include "core/trips.h"
#include "shmem/compat.h"

/* Keep these keys apart from each other and from those of MPI. */
enum { SET_SEED = 0x5b, STATIC_SEED = 0x5c, HEAP_SEED = 0x5d };

/* Counters last, and the collector reads them all. Past this number of each kind, further sets or locks have none. */
enum { MOST_COUNTERS = 1024 };

/* What a site keeps in its source_cache: the lock that it used last, and its counter. */
enum { CACHED_HANDLE, CACHED_VALUE };

static struct pcntr_meetings world;
static struct pcntr_map sets;  /* counters by key */
static struct pcntr_map locks; /* the same */
static pthread_mutex_t counters_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t teams_destroyed;

static uintptr_t first_allocation;

static void start_set(struct pcntr_meetings *meetings, struct pcntr_shmem_set set)
{
    pcntr_meetings_start(meetings, pcntr_shmem_set_key(set), meetings == &world ? "world" : "set", 0,
                         &(struct pcntr_group){.size = set.size, .first = set.first, .stride = set.stride});
}

/* That of the set's meetings, or without a set that of a lock. */
static void *counter_in(struct pcntr_map *counters, uint64_t key, const struct pcntr_shmem_set *set)
{
    pthread_mutex_lock(&counters_lock);
    void *counter = pcntr_map_get(counters, key);
    if (!counter && counters->size < MOST_COUNTERS) {
        counter = pcntr_allocate(set ? sizeof(struct pcntr_meetings) : sizeof(struct pcntr_steps));
        if (!counter || !pcntr_map_put(counters, key, counter)) {
            pcntr_free(counter);
            counter = NULL;
            pcntr_warn_out_of_memory();
        } else if (set) {
            start_set(counter, *set);
        } else {
            pcntr_steps_start(counter, key, PCNTR_COUNTS_LOCKING);
        }
    }
    pthread_mutex_unlock(&counters_lock);
    return counter;
}

/* Threads can be in collectives of different teams that have the same members, or pass a lock between them. */
static uint64_t take_step(struct pcntr_steps *steps)
{
    return __atomic_add_fetch(&steps->count, 1, __ATOMIC_RELAXED);
}

void pcntr_shmem_forget_teams(void)
{
    __atomic_fetch_add(&teams_destroyed, 1, __ATOMIC_RELEASE);
}

#if PCNTR_HAS_TEAMS
/* Teams are strided. */
static struct pcntr_shmem_set members_of(void *team)
{
    static const shmem_team_t *world_team;
    if (!PCNTR_LOAD(world_team))
        PCNTR_STORE(world_team, PCNTR_PREDEFINED(shmem_team_t, SHMEM_TEAM_WORLD));
    int size = REAL(shmem_team_n_pes)(team);
    if (size < 1)
        return (struct pcntr_shmem_set){0};
    int first = REAL(shmem_team_translate_pe)(team, 0, *world_team);
    return (struct pcntr_shmem_set){first, size > 1 ? REAL(shmem_team_translate_pe)(team, 1, *world_team) - first : 1,
                                    size};
}
#else
#define members_of(team) ((struct pcntr_shmem_set){0})
#endif

struct pcntr_shmem_set pcntr_shmem_team(void *team)
{
    static PCNTR_THREAD_LOCAL struct {
        void *team;
        uint64_t teams_destroyed;
        struct pcntr_shmem_set set;
    } last;
    uint64_t destroyed = PCNTR_LOAD(teams_destroyed);
    if (last.team != team || last.teams_destroyed != destroyed || !last.set.size) {
        last.team = team;
        last.teams_destroyed = destroyed;
        last.set = members_of(team);
    }
    return last.set;
}

uint64_t pcntr_shmem_set_key(struct pcntr_shmem_set set)
{
    return pcntr_hash(pcntr_hash(SET_SEED, (uint64_t)set.first << 32 | (uint32_t)set.stride), (uint64_t)set.size);
}

void pcntr_shmem_steps_start(void)
{
    start_set(&world, PCNTR_WORLD);
}

void pcntr_shmem_meet(struct pcntr_thread *thread, struct pcntr_shmem_set set, int root)
{
    pcntr_needs_clear(&thread->needs, pcntr_marked_site(thread->marker));
    bool is_world = set.size == pcntr_process.pes && set.stride == 1;
    struct pcntr_meetings *meetings = is_world       ? &world
                                      : set.size > 1 ? counter_in(&sets, pcntr_shmem_set_key(set), &set)
                                                     : NULL;
    if (!meetings) {
        if (set.size != 1)
            pcntr_needs_add_unknown(&thread->needs);
        return;
    }
    uint64_t step = pcntr_note_meeting(meetings, take_step(&meetings->steps), pcntr_marked_site(thread->marker), root);
    struct pcntr_need need = {meetings->steps.key, step, PCNTR_NO_PE, .kind = PCNTR_NEEDS_STEP};
    int root_pe = root >= 0 && root < set.size ? set.first + root * set.stride : PCNTR_NO_PE;
    if (PCNTR_UNLIKELY(pcntr_may_span_hosts) && root != PCNTR_SOME) {
        enum pcntr_role in_broadcast = root_pe == pcntr_process.pe ? PCNTR_GIVES : PCNTR_NEEDS;
        pcntr_meeting_begins(thread, pcntr_marked_site(thread->marker), need.key, need.step, set.size,
                             root == PCNTR_EVERYONE ? PCNTR_MEETS : in_broadcast);
    }
    if (root == PCNTR_SOME || root_pe == pcntr_process.pe)
        need.kind = PCNTR_MAY_NEED_STEP;
    else
        need.peer = root_pe;
    if (PCNTR_LIKELY(is_world || need.step > 1 || need.peer != PCNTR_NO_PE)) {
        pcntr_needs_add_collective(&thread->needs, need);
        return;
    }
    /* A member that is late for a set's first call has no counter yet, and is missed only if it is named. */
    for (int rank = 0; rank < set.size; rank++) {
        need.peer = set.first + rank * set.stride;
        pcntr_needs_add(&thread->needs, need);
    }
}

void pcntr_shmem_allocated(const void *memory)
{
    if (!PCNTR_LOAD(first_allocation))
        PCNTR_STORE(first_allocation, (uintptr_t)memory);
}

/* A symmetric object's address differs between PEs, but not its place in the executable or the symmetric heap. */
uint64_t pcntr_shmem_lock_key(const volatile void *lock)
{
    uintptr_t address = (uintptr_t)lock;
    const struct pcntr_module *executable = pcntr_executable();
    if (executable && address >= executable->first && address < executable->end)
        return pcntr_hash(pcntr_hash(0, STATIC_SEED), address - executable->bias);
    return pcntr_hash(pcntr_hash(0, HEAP_SEED), address - PCNTR_LOAD(first_allocation));
}

static struct pcntr_steps *counter_of_lock(struct pcntr_site *site, const volatile void *lock)
{
    if (site->source_cache[CACHED_HANDLE] != (uintptr_t)lock) {
        site->source_cache[CACHED_HANDLE] = (uintptr_t)lock;
        site->source_cache[CACHED_VALUE] = (uintptr_t)counter_in(&locks, pcntr_shmem_lock_key(lock), NULL);
    }
    return (struct pcntr_steps *)site->source_cache[CACHED_VALUE];
}

void pcntr_shmem_await_lock(struct pcntr_thread *thread, const volatile void *lock)
{
    struct pcntr_site *site = pcntr_marked_site(thread->marker);
    const struct pcntr_steps *steps = counter_of_lock(site, lock);
    pcntr_needs_clear(&thread->needs, site);
    if (steps)
        pcntr_needs_add(&thread->needs, (struct pcntr_need){steps->key, 0, PCNTR_NO_PE, .kind = PCNTR_NEEDS_LOCK});
    else
        pcntr_needs_add_unknown(&thread->needs);
}

void pcntr_shmem_lock_toggled(struct pcntr_thread *thread, const volatile void *lock)
{
    struct pcntr_site *site = pcntr_marked_site(thread->marker);
    struct pcntr_steps *steps = counter_of_lock(site, lock);
    if (!steps)
        return;
    PCNTR_STORE(steps->site, site->id);
    take_step(steps);
}

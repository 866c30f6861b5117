#include "mpi/window_steps.h"

#include "base/log.h"
#include "base/memory.h"
#include "core/meetings.h"
#include "core/trips.h"
#include "mpi/groups.h"
#include "mpi/library.h"

/* What this PE counts for each other one. The count of a lock is odd while it is held. */
enum deed { POSTS, COMPLETES, EXCLUSIVE_LOCKS, SHARED_LOCKS, DEEDS };

/* The keys of what it counts for the whole window. The last is odd while it holds an exclusive lock on any rank. */
enum whole_deed { MEETINGS, LOCKS_OF_ALL, SOME_EXCLUSIVE_LOCKS, WHOLE_DEEDS };

enum role { ORIGIN, TARGET, ROLES };

struct partner {
    struct pcntr_steps steps[DEEDS];
    uint64_t starts;
    struct partner *next[ROLES];
    int pe;
};

struct pcntr_window_steps {
    uint64_t key;
    struct pcntr_meetings meetings;
    struct pcntr_steps locks_of_all;
    struct pcntr_steps some_exclusive_locks;
    struct pcntr_map partners;    /* by PE */
    struct partner *epoch[ROLES]; /* the groups of the latest post and start */
    uint32_t exclusive_locks;
    pthread_mutex_t lock;
};

static uint64_t key_of(const struct pcntr_window_steps *own, enum deed deed, int pe)
{
    return own->key + WHOLE_DEEDS + (uint64_t)pe * DEEDS + deed;
}

void pcntr_window_steps_start(struct pcntr_context *window)
{
    struct pcntr_window_steps *own = pcntr_allocate(sizeof *own);
    if (!own) {
        pcntr_warn_out_of_memory();
        return;
    }
    *own = (struct pcntr_window_steps){.key = window->key, .lock = PTHREAD_MUTEX_INITIALIZER};
    pcntr_meetings_start(&own->meetings, own->key + MEETINGS, "window", window->record ? window->record->site : 0,
                         window->group);
    window->steps = own;
}

void pcntr_window_steps_end(struct pcntr_window_steps *steps)
{
    if (!steps)
        return;
    for (size_t at = 0; steps->partners.cells && at <= steps->partners.mask; at++) {
        struct partner *partner = steps->partners.cells[at].value;
        for (int deed = 0; partner && deed < DEEDS; deed++)
            pcntr_steps_end(&partner->steps[deed]);
        pcntr_free(partner);
    }
    pcntr_meetings_end(&steps->meetings);
    pcntr_steps_end(&steps->locks_of_all);
    pcntr_steps_end(&steps->some_exclusive_locks);
    pcntr_free(steps->partners.cells);
    pthread_mutex_destroy(&steps->lock);
    pcntr_free(steps);
}

static struct pcntr_window_steps *steps_of(const struct pcntr_context *window)
{
    return window ? window->steps : NULL;
}

static int pe_of(const struct pcntr_context *window, int rank)
{
    return steps_of(window) && rank >= 0 && rank < window->group->size ? pcntr_group_pe(window->group, rank)
                                                                       : PCNTR_NO_PE;
}

/* The window's lock is held, as for the next three. */
static struct partner *partner_of(struct pcntr_window_steps *own, int pe)
{
    struct partner *partner = pcntr_map_get(&own->partners, (uint64_t)pe);
    if (PCNTR_LIKELY(partner) || pe == PCNTR_NO_PE)
        return partner;
    partner = pcntr_allocate(sizeof *partner);
    if (!partner || !pcntr_map_put(&own->partners, (uint64_t)pe, partner)) {
        pcntr_free(partner);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    partner->pe = pe;
    return partner;
}

static void step_for(struct pcntr_window_steps *own, struct partner *partner, enum deed deed)
{
    pcntr_steps_start(&partner->steps[deed], key_of(own, deed, partner->pe), PCNTR_COUNTS_EPOCHS);
    pcntr_take_step(&partner->steps[deed]);
}

static void toggle_lock(struct pcntr_steps *lock, uint64_t key, const struct pcntr_thread *thread)
{
    pcntr_steps_start(lock, key, PCNTR_COUNTS_LOCKING);
    PCNTR_STORE(lock->site, pcntr_marked_site(thread->marker)->id);
    pcntr_take_step(lock);
}

static void open_epoch(struct pcntr_window_steps *own, enum role role, const struct pcntr_group *group)
{
    own->epoch[role] = NULL;
    for (int rank = 0; group && rank < group->size; rank++) {
        struct partner *partner = partner_of(own, pcntr_group_pe(group, rank));
        if (partner) {
            partner->next[role] = own->epoch[role];
            own->epoch[role] = partner;
        }
    }
}

void pcntr_window_meets(struct pcntr_thread *thread, struct pcntr_context *window, enum pcntr_need_kind kind)
{
    struct pcntr_window_steps *own = steps_of(window);
    pcntr_begin_needs(thread);
    if (!own)
        return;
    uint64_t step = pcntr_note_meeting(&own->meetings, pcntr_take_step(&own->meetings.steps),
                                       pcntr_marked_site(thread->marker), PCNTR_NO_ROOT);
    struct pcntr_need need = {own->key + MEETINGS, step, PCNTR_NO_PE, .kind = kind};
    pcntr_needs_add(&thread->needs, need);
    if (pcntr_may_span_hosts && kind == PCNTR_NEEDS_STEP)
        pcntr_meeting_begins(thread, need.key, need.step, window->group->size, PCNTR_MEETS);
}

void pcntr_window_posted(struct pcntr_context *window, MPI_Group origins)
{
    struct pcntr_window_steps *own = steps_of(window);
    if (!own)
        return;
    const struct pcntr_group *group = pcntr_mpi_known_group(origins, true);
    pcntr_mpi_lock(&own->lock);
    open_epoch(own, ORIGIN, group);
    for (struct partner *origin = own->epoch[ORIGIN]; origin; origin = origin->next[ORIGIN])
        step_for(own, origin, POSTS);
    pcntr_mpi_unlock(&own->lock);
}

void pcntr_window_awaits_origins(struct pcntr_thread *thread, struct pcntr_context *window)
{
    const struct pcntr_window_steps *own = steps_of(window);
    pcntr_begin_needs(thread);
    if (!own)
        pcntr_needs_add_unknown(&thread->needs);
    for (const struct partner *origin = own ? own->epoch[ORIGIN] : NULL; origin; origin = origin->next[ORIGIN])
        pcntr_needs_add(&thread->needs,
                        (struct pcntr_need){key_of(own, COMPLETES, pcntr_process.pe), origin->steps[POSTS].count,
                                            origin->pe, .kind = PCNTR_NEEDS_STEP});
}

static void await_post(struct pcntr_thread *thread, const struct pcntr_window_steps *own, int pe, uint64_t step)
{
    pcntr_needs_add(&thread->needs,
                    (struct pcntr_need){key_of(own, POSTS, pcntr_process.pe), step, pe, .kind = PCNTR_MAY_NEED_STEP});
}

void pcntr_window_starting(struct pcntr_thread *thread, struct pcntr_context *window, MPI_Group targets)
{
    struct pcntr_window_steps *own = steps_of(window);
    const struct pcntr_group *group = own ? pcntr_mpi_known_group(targets, false) : NULL;
    pcntr_begin_needs(thread);
    if (!group) {
        pcntr_needs_add_unknown(&thread->needs);
        return;
    }
    pcntr_mpi_lock(&own->lock);
    for (int rank = 0; rank < group->size; rank++) {
        const struct partner *target = partner_of(own, pcntr_group_pe(group, rank));
        if (target)
            await_post(thread, own, target->pe, target->starts + 1);
    }
    pcntr_mpi_unlock(&own->lock);
}

void pcntr_window_started(struct pcntr_context *window, MPI_Group targets)
{
    struct pcntr_window_steps *own = steps_of(window);
    if (!own)
        return;
    const struct pcntr_group *group = pcntr_mpi_known_group(targets, true);
    pcntr_mpi_lock(&own->lock);
    open_epoch(own, TARGET, group);
    for (struct partner *target = own->epoch[TARGET]; target; target = target->next[TARGET])
        target->starts++;
    pcntr_mpi_unlock(&own->lock);
}

void pcntr_window_completing(struct pcntr_thread *thread, struct pcntr_context *window)
{
    const struct pcntr_window_steps *own = steps_of(window);
    pcntr_begin_needs(thread);
    for (const struct partner *target = own ? own->epoch[TARGET] : NULL; target; target = target->next[TARGET])
        await_post(thread, own, target->pe, target->starts);
}

/* Only now, because a library may keep every target waiting until the last has posted. */
void pcntr_window_completed(struct pcntr_context *window)
{
    struct pcntr_window_steps *own = steps_of(window);
    if (!own)
        return;
    for (struct partner *target = own->epoch[TARGET]; target; target = target->next[TARGET])
        step_for(own, target, COMPLETES);
    own->epoch[TARGET] = NULL;
}

static void await_holders(struct pcntr_thread *thread, uint64_t key)
{
    pcntr_needs_add(&thread->needs, (struct pcntr_need){key, 0, PCNTR_NO_PE, .kind = PCNTR_MAY_NEED_LOCK});
}

static void await_lock(struct pcntr_thread *thread, const struct pcntr_window_steps *own, int pe, bool exclusive)
{
    await_holders(thread, key_of(own, EXCLUSIVE_LOCKS, pe));
    if (exclusive) {
        await_holders(thread, key_of(own, SHARED_LOCKS, pe));
        await_holders(thread, own->key + LOCKS_OF_ALL);
    }
}

/* A flush under a lock has needs, and the first is recorded with PCNTR_WAITS. Its shortcuts do neither. */
static void end_shortcuts(const struct pcntr_context *window)
{
    struct pcntr_shard *shard = window ? PCNTR_LOAD(window->working[PCNTR_AT_TARGET]) : NULL;
    if (shard)
        pcntr_shard_end_shortcuts(shard);
}

void pcntr_window_locking(struct pcntr_thread *thread, struct pcntr_context *window, int rank, bool exclusive)
{
    int pe = pe_of(window, rank);
    end_shortcuts(window);
    pcntr_site_aim(pcntr_marked_site(thread->marker), rank);
    pcntr_begin_needs(thread);
    if (pe != PCNTR_NO_PE)
        await_lock(thread, window->steps, pe, exclusive);
    else if (rank != MPI_PROC_NULL)
        pcntr_needs_add_unknown(&thread->needs);
}

static bool holds(const struct partner *target, enum deed lock)
{
    return target && target->steps[lock].count % 2;
}

void pcntr_window_awaits_lock(struct pcntr_thread *thread, struct pcntr_context *window, int rank)
{
    int pe = pe_of(window, rank);
    pcntr_begin_needs(thread);
    if (pe == PCNTR_NO_PE)
        return;
    struct pcntr_window_steps *own = window->steps;
    pcntr_mpi_lock(&own->lock);
    await_lock(thread, own, pe, holds(pcntr_map_get(&own->partners, (uint64_t)pe), EXCLUSIVE_LOCKS));
    pcntr_mpi_unlock(&own->lock);
}

void pcntr_window_locked(const struct pcntr_thread *thread, struct pcntr_context *window, int rank, bool exclusive)
{
    int pe = pe_of(window, rank);
    if (pe == PCNTR_NO_PE)
        return;
    struct pcntr_window_steps *own = window->steps;
    pcntr_mpi_lock(&own->lock);
    struct partner *target = partner_of(own, pe);
    if (target && !holds(target, EXCLUSIVE_LOCKS) && !holds(target, SHARED_LOCKS)) {
        enum deed lock = exclusive ? EXCLUSIVE_LOCKS : SHARED_LOCKS;
        toggle_lock(&target->steps[lock], key_of(own, lock, pe), thread);
        PCNTR_STORE(window->ranks_locked, window->ranks_locked + 1);
        if (exclusive && own->exclusive_locks++ == 0)
            toggle_lock(&own->some_exclusive_locks, own->key + SOME_EXCLUSIVE_LOCKS, thread);
    }
    pcntr_mpi_unlock(&own->lock);
}

void pcntr_window_unlocked(struct pcntr_context *window, int rank)
{
    int pe = pe_of(window, rank);
    if (pe == PCNTR_NO_PE)
        return;
    struct pcntr_window_steps *own = window->steps;
    pcntr_mpi_lock(&own->lock);
    struct partner *target = pcntr_map_get(&own->partners, (uint64_t)pe);
    bool exclusive = holds(target, EXCLUSIVE_LOCKS);
    if (exclusive || holds(target, SHARED_LOCKS)) {
        pcntr_take_step(&target->steps[exclusive ? EXCLUSIVE_LOCKS : SHARED_LOCKS]);
        PCNTR_STORE(window->ranks_locked, window->ranks_locked - 1);
        if (exclusive && --own->exclusive_locks == 0)
            pcntr_take_step(&own->some_exclusive_locks);
    }
    pcntr_mpi_unlock(&own->lock);
}

void pcntr_window_awaits_all_locks(struct pcntr_thread *thread, struct pcntr_context *window)
{
    end_shortcuts(window);
    pcntr_begin_needs(thread);
    if (steps_of(window))
        await_holders(thread, window->steps->key + SOME_EXCLUSIVE_LOCKS);
}

void pcntr_window_toggled_all_locks(const struct pcntr_thread *thread, struct pcntr_context *window)
{
    if (steps_of(window))
        toggle_lock(&window->steps->locks_of_all, window->steps->key + LOCKS_OF_ALL, thread);
}

#include "mpi/window_steps.h"

#include <limits.h>

#include "base/log.h"
#include "base/memory.h"
#include "mpi/spin.h"

void pcntr_window_steps_start(struct pcntr_context *window)
{
    struct pcntr_window_steps *own = pcntr_allocate(sizeof *own);
    if (!own) {
        pcntr_warn_out_of_memory();
        return;
    }
    *own = (struct pcntr_window_steps){.key = window->key};
    pcntr_meetings_start(&own->meetings, own->key + PCNTR_WINDOW_MEETINGS, "window",
                         window->record ? window->record->site : 0, window->group);
    window->steps = own;
}

void pcntr_window_steps_end(struct pcntr_window_steps *steps)
{
    if (!steps)
        return;
    for (size_t at = 0; steps->partners.cells && at <= steps->partners.mask; at++) {
        struct pcntr_partner *partner = steps->partners.cells[at].value;
        for (int deed = 0; partner && deed < PCNTR_DEEDS; deed++)
            pcntr_steps_end(&partner->steps[deed]);
        pcntr_free(partner);
    }
    pcntr_meetings_end(&steps->meetings);
    pcntr_steps_end(&steps->locks_of_all);
    pcntr_steps_end(&steps->some_exclusive_locks);
    pcntr_free(steps->partners.cells);
    pcntr_free(steps);
}

struct pcntr_context *pcntr_mpi_find_window(struct pcntr_thread *thread, MPI_Win handle)
{
    struct pcntr_shard *shard = pcntr_shard_at_site(thread, PCNTR_HANDLE(handle));
    return shard ? shard->context : NULL;
}

PCNTR_INLINE int pe_of(const struct pcntr_context *window, int rank)
{
    return pcntr_steps_of(window) && rank >= 0 && rank < window->group->size ? pcntr_group_pe(window->group, rank)
                                                                             : PCNTR_NO_PE;
}

/* The window's lock is held. */
static struct pcntr_partner *partner_of(struct pcntr_window_steps *own, int pe)
{
    struct pcntr_partner *partner = pcntr_map_get(&own->partners, (uint64_t)pe);
    if (PCNTR_LIKELY(partner) || pe == PCNTR_NO_PE)
        return partner;
    partner = pcntr_allocate(sizeof *partner);
    if (!partner || !pcntr_map_put(&own->partners, (uint64_t)pe, partner)) {
        pcntr_free(partner);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    partner->pe = pe;
    partner->rank = INT_MIN;
    return partner;
}

PCNTR_INLINE void toggle_lock(struct pcntr_steps *lock, const struct pcntr_site *site)
{
    PCNTR_STORE(lock->site, site->id);
    pcntr_take_step(lock);
}

static __attribute__((noinline, cold)) bool list_partners(struct pcntr_window_steps *own, enum pcntr_partner_role role,
                                                          MPI_Group handle, bool accepted)
{
    uintptr_t generation = PCNTR_LOAD(pcntr_mpi_group_generation);
    const struct pcntr_group *group = pcntr_mpi_known_group(handle, accepted);
    struct pcntr_epoch_group epoch = {.handle = handle,
                                      .generation = group && PCNTR_MPI_SEES_EVERY_CALL ? generation : 0};
    pcntr_spin_lock(&own->is_locked, pcntr_mpi_threads_run_at_once);
    for (int rank = group ? group->size - 1 : -1; rank >= 0; rank--) {
        struct pcntr_partner *partner = partner_of(own, pcntr_group_pe(group, rank));
        if (partner) {
            enum pcntr_deed deed = role == PCNTR_ORIGINS ? PCNTR_POSTS : PCNTR_COMPLETES;
            pcntr_steps_start(&partner->steps[deed], pcntr_deed_key(own->key, deed, partner->pe), PCNTR_COUNTS_EPOCHS);
            partner->next[role] = epoch.partners;
            epoch.partners = partner;
        }
    }
    own->groups[role] = epoch;
    pcntr_spin_unlock(&own->is_locked, pcntr_mpi_threads_run_at_once);
    return group;
}

PCNTR_INLINE bool has_group(const struct pcntr_window_steps *own, enum pcntr_partner_role role, MPI_Group handle)
{
    const struct pcntr_epoch_group *group = &own->groups[role];
    return PCNTR_LIKELY(group->handle == handle) &&
           PCNTR_LIKELY(!pcntr_differs(&pcntr_mpi_group_generation, group->generation));
}

/* After the library has accepted the group. Returns whether it is known. A window has one epoch of each role at a time,
 * whatever its threads. */
PCNTR_INLINE bool open_epoch(struct pcntr_window_steps *own, enum pcntr_partner_role role, MPI_Group handle)
{
    return has_group(own, role, handle) || list_partners(own, role, handle, true);
}

#define EACH_PARTNER(each, own, role)                                                                                  \
    for (struct pcntr_partner * (each) = (own)->groups[role].partners; (each); (each) = (each)->next[role])

void pcntr_window_posted(struct pcntr_context *window, MPI_Group origins)
{
    struct pcntr_window_steps *own = pcntr_steps_of(window);
    if (own && open_epoch(own, PCNTR_ORIGINS, origins))
        EACH_PARTNER(origin, own, PCNTR_ORIGINS)
    pcntr_take_step(&origin->steps[PCNTR_POSTS]);
}

void pcntr_window_awaits_origins(struct pcntr_thread *thread, struct pcntr_context *window)
{
    const struct pcntr_window_steps *own = pcntr_steps_of(window);
    pcntr_begin_needs(thread);
    if (!own) {
        pcntr_needs_add_unknown(&thread->needs);
        return;
    }
    EACH_PARTNER(origin, own, PCNTR_ORIGINS)
    pcntr_needs_add(&thread->needs,
                    (struct pcntr_need){pcntr_deed_key(own->key, PCNTR_COMPLETES, pcntr_process.pe),
                                        origin->steps[PCNTR_POSTS].count, origin->pe, .kind = PCNTR_NEEDS_STEP});
}

PCNTR_INLINE struct pcntr_need need_of_post(const struct pcntr_window_steps *own, const struct pcntr_partner *target,
                                            uint64_t ahead)
{
    return (struct pcntr_need){pcntr_deed_key(own->key, PCNTR_POSTS, pcntr_process.pe), target->starts + ahead,
                               target->pe, .kind = PCNTR_MAY_NEED_STEP};
}

static __attribute__((noinline, cold)) void await_further_posts(struct pcntr_needs *needs,
                                                                const struct pcntr_window_steps *own,
                                                                const struct pcntr_partner *target, uint64_t ahead)
{
    for (; target; target = target->next[PCNTR_TARGETS])
        pcntr_needs_add(needs, need_of_post(own, target, ahead));
}

/* `ahead` is 1 for an epoch that has yet to start. */
static void await_posts(struct pcntr_needs *needs, const struct pcntr_window_steps *own, uint64_t ahead)
{
    EACH_PARTNER(target, own, PCNTR_TARGETS)
    {
        if (PCNTR_UNLIKELY(needs->count == needs->capacity)) {
            await_further_posts(needs, own, target, ahead);
            return;
        }
        pcntr_needs_add(needs, need_of_post(own, target, ahead));
    }
}

static __attribute__((noinline)) void await_new_targets(struct pcntr_needs *needs, struct pcntr_window_steps *own,
                                                        MPI_Group targets)
{
    if (own && !own->has_started && list_partners(own, PCNTR_TARGETS, targets, false))
        await_posts(needs, own, 1);
    else
        pcntr_needs_add_unknown(needs);
}

void pcntr_window_starting(struct pcntr_thread *thread, struct pcntr_context *window, MPI_Group targets)
{
    struct pcntr_window_steps *own = pcntr_steps_of(window);
    pcntr_begin_needs(thread);
    if (PCNTR_LIKELY(own) && has_group(own, PCNTR_TARGETS, targets))
        await_posts(&thread->needs, own, 1);
    else
        await_new_targets(&thread->needs, own, targets);
}

void pcntr_window_started(struct pcntr_context *window, MPI_Group targets)
{
    struct pcntr_window_steps *own = pcntr_steps_of(window);
    if (!own)
        return;
    own->has_started = true;
    if (open_epoch(own, PCNTR_TARGETS, targets))
        EACH_PARTNER(target, own, PCNTR_TARGETS)
    target->starts++;
}

void pcntr_window_completing(struct pcntr_thread *thread, struct pcntr_context *window)
{
    const struct pcntr_window_steps *own = pcntr_steps_of(window);
    pcntr_begin_needs(thread);
    if (own && own->has_started)
        await_posts(&thread->needs, own, 0);
}

/* Only now, because a library may keep every target waiting until the last has posted. */
void pcntr_window_completed(struct pcntr_context *window)
{
    struct pcntr_window_steps *own = pcntr_steps_of(window);
    if (!own || !own->has_started)
        return;
    own->has_started = false;
    EACH_PARTNER(target, own, PCNTR_TARGETS)
    pcntr_take_step(&target->steps[PCNTR_COMPLETES]);
}

static void await_holders(struct pcntr_needs *needs, uint64_t key)
{
    pcntr_needs_add(needs, (struct pcntr_need){key, 0, PCNTR_NO_PE, .kind = PCNTR_MAY_NEED_LOCK});
}

void pcntr_window_list_needs(const struct pcntr_site *site, struct pcntr_needs *needs)
{
    const struct pcntr_mpi_site *notes = pcntr_notes_of(site);
    uint64_t key = PCNTR_LOAD(notes->window_key);
    int pe = PCNTR_LOAD(notes->locked_pe);
    if (key && pe == PCNTR_NO_PE)
        pcntr_needs_add_unknown(needs);
    if (!key || pe == PCNTR_NO_PE)
        return;
    await_holders(needs, pcntr_deed_key(key, PCNTR_EXCLUSIVE_LOCKS, pe));
    if (PCNTR_LOAD(notes->is_exclusive)) {
        await_holders(needs, pcntr_deed_key(key, PCNTR_SHARED_LOCKS, pe));
        await_holders(needs, key + PCNTR_LOCKS_OF_ALL);
    }
}

struct pcntr_partner *pcntr_window_find_target(struct pcntr_context *window, int rank)
{
    int pe = pe_of(window, rank);
    if (pe == PCNTR_NO_PE)
        return NULL;
    struct pcntr_window_steps *own = window->steps;
    pcntr_spin_lock(&own->is_locked, pcntr_mpi_threads_run_at_once);
    struct pcntr_partner *target = partner_of(own, pe);
    if (target && target->rank != rank)
        target->rank = rank;
    if (target)
        PCNTR_STORE(own->last_locked, target);
    pcntr_spin_unlock(&own->is_locked, pcntr_mpi_threads_run_at_once);
    return target;
}

PCNTR_INLINE void count_lock(const struct pcntr_site *site, struct pcntr_context *window, struct pcntr_partner *target,
                             enum pcntr_deed lock)
{
    struct pcntr_window_steps *own = window->steps;
    toggle_lock(&target->steps[lock], site);
    PCNTR_STORE(window->ranks_locked, window->ranks_locked + 1);
    if (lock == PCNTR_EXCLUSIVE_LOCKS && own->exclusive_locks++ == 0)
        toggle_lock(&own->some_exclusive_locks, site);
}

PCNTR_INLINE void count_locking(const struct pcntr_site *site, struct pcntr_context *window,
                                struct pcntr_partner *target)
{
    if (PCNTR_UNLIKELY(pcntr_holds_lock(target, PCNTR_EXCLUSIVE_LOCKS) || pcntr_holds_lock(target, PCNTR_SHARED_LOCKS)))
        return;
    if (pcntr_notes_of(site)->is_exclusive)
        count_lock(site, window, target, PCNTR_EXCLUSIVE_LOCKS);
    else
        count_lock(site, window, target, PCNTR_SHARED_LOCKS);
}

/* It starts the counters too, so that the usual case needs no stack frame. */
static __attribute__((noinline)) void count_locking_slowly(const struct pcntr_site *site, struct pcntr_context *window,
                                                           struct pcntr_partner *target)
{
    struct pcntr_window_steps *own = window->steps;
    enum pcntr_deed lock = pcntr_notes_of(site)->is_exclusive ? PCNTR_EXCLUSIVE_LOCKS : PCNTR_SHARED_LOCKS;
    pcntr_spin_lock(&own->is_locked, pcntr_mpi_threads_run_at_once);
    pcntr_steps_start(&target->steps[lock], pcntr_deed_key(own->key, lock, target->pe), PCNTR_COUNTS_LOCKING);
    if (lock == PCNTR_EXCLUSIVE_LOCKS)
        pcntr_steps_start(&own->some_exclusive_locks, own->key + PCNTR_SOME_EXCLUSIVE_LOCKS, PCNTR_COUNTS_LOCKING);
    count_locking(site, window, target);
    pcntr_spin_unlock(&own->is_locked, pcntr_mpi_threads_run_at_once);
}

void pcntr_window_locked(const struct pcntr_site *site, struct pcntr_context *window, struct pcntr_partner *target)
{
    bool has_started = pcntr_notes_of(site)->is_exclusive ? target->steps[PCNTR_EXCLUSIVE_LOCKS].key
                                                          : target->steps[PCNTR_SHARED_LOCKS].key;
    if (PCNTR_UNLIKELY(pcntr_mpi_threads_run_at_once || !has_started))
        count_locking_slowly(site, window, target);
    else
        count_locking(site, window, target);
}

PCNTR_INLINE void count_unlocking(struct pcntr_context *window, struct pcntr_partner *target)
{
    struct pcntr_window_steps *own = window->steps;
    if (pcntr_holds_lock(target, PCNTR_EXCLUSIVE_LOCKS)) {
        pcntr_take_step(&target->steps[PCNTR_EXCLUSIVE_LOCKS]);
        if (--own->exclusive_locks == 0)
            pcntr_take_step(&own->some_exclusive_locks);
    } else if (pcntr_holds_lock(target, PCNTR_SHARED_LOCKS)) {
        pcntr_take_step(&target->steps[PCNTR_SHARED_LOCKS]);
    } else {
        return;
    }
    PCNTR_STORE(window->ranks_locked, window->ranks_locked - 1);
}

static __attribute__((noinline)) void count_unlocking_concurrently(struct pcntr_context *window,
                                                                   struct pcntr_partner *target)
{
    pcntr_spin_lock(&window->steps->is_locked, true);
    count_unlocking(window, target);
    pcntr_spin_unlock(&window->steps->is_locked, true);
}

void pcntr_window_unlocked(struct pcntr_context *window, struct pcntr_partner *target)
{
    if (PCNTR_UNLIKELY(pcntr_mpi_threads_run_at_once))
        count_unlocking_concurrently(window, target);
    else
        count_unlocking(window, target);
}

void pcntr_window_awaits_all_locks(struct pcntr_thread *thread, struct pcntr_context *window)
{
    pcntr_window_end_shortcuts(window);
    pcntr_begin_needs(thread);
    if (pcntr_steps_of(window))
        await_holders(&thread->needs, window->steps->key + PCNTR_SOME_EXCLUSIVE_LOCKS);
}

void pcntr_window_toggled_all_locks(const struct pcntr_site *site, struct pcntr_context *window)
{
    struct pcntr_window_steps *own = pcntr_steps_of(window);
    if (!own)
        return;
    pcntr_steps_start(&own->locks_of_all, own->key + PCNTR_LOCKS_OF_ALL, PCNTR_COUNTS_LOCKING);
    toggle_lock(&own->locks_of_all, site);
}

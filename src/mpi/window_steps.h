/* The steps and needs of a window's synchronization calls; see core/awaiting.h. */
#ifndef PCNTR_MPI_WINDOW_STEPS_H
#define PCNTR_MPI_WINDOW_STEPS_H

#include "core/context.h"
#include "core/meetings.h"
#include "core/trips.h"
#include "mpi/groups.h"
#include "mpi/library.h"
#include "mpi/notes.h"

#pragma GCC visibility push(hidden)

/* What this PE counts for each other one. The count of a lock is odd while it is held. */
enum pcntr_deed { PCNTR_POSTS, PCNTR_COMPLETES, PCNTR_EXCLUSIVE_LOCKS, PCNTR_SHARED_LOCKS, PCNTR_DEEDS };

/* The keys of what it counts for the whole window. The last is odd while it holds an exclusive lock on any rank. */
enum { PCNTR_WINDOW_MEETINGS, PCNTR_LOCKS_OF_ALL, PCNTR_SOME_EXCLUSIVE_LOCKS, PCNTR_WHOLE_DEEDS };

enum pcntr_partner_role { PCNTR_ORIGINS, PCNTR_TARGETS, PCNTR_PARTNER_ROLES };

struct pcntr_partner {
    struct pcntr_steps steps[PCNTR_DEEDS];
    uint64_t starts;
    struct pcntr_partner *next[PCNTR_PARTNER_ROLES];
    int pe;
    int rank; /* in the window, once it has been locked */
};

struct pcntr_window_steps {
    uint64_t key;
    struct pcntr_meetings meetings;
    struct pcntr_steps locks_of_all;
    struct pcntr_steps some_exclusive_locks;
    struct pcntr_map partners; /* by PE */
    struct pcntr_partner *last_locked;
    /* Those of the latest post and start. */
    struct pcntr_epoch_group {
        struct pcntr_partner *partners;
        uint64_t awaited_key; /* of what they count for this PE */
        uint32_t size;
        MPI_Group handle; /* as long as the generation lasts */
        uintptr_t generation;
    } groups[PCNTR_PARTNER_ROLES];
    bool has_started; /* and not yet completed */
    uint32_t exclusive_locks;
    bool is_locked;
};

/* Once the window is a context, and once it no longer is. `steps` can be NULL. */
void pcntr_window_steps_start(struct pcntr_context *window);
void pcntr_window_steps_end(struct pcntr_window_steps *steps);

__attribute__((cold)) struct pcntr_context *pcntr_mpi_find_window(struct pcntr_thread *thread, MPI_Win handle);

/* Before a call on a window. NULL if that is not counted, which the functions below accept. */
PCNTR_INLINE struct pcntr_context *pcntr_mpi_window(const struct pcntr_site *site, MPI_Win handle)
{
    if (PCNTR_UNLIKELY(pcntr_differs(&site->shard->fast_handle, PCNTR_HANDLE(handle))))
        return pcntr_mpi_find_window(site->thread, handle);
    if (!site->shard->context)
        __builtin_unreachable();
    return site->shard->context;
}

PCNTR_INLINE struct pcntr_window_steps *pcntr_steps_of(const struct pcntr_context *window)
{
    return PCNTR_LIKELY(window) ? window->steps : NULL;
}

/* Of the window that a call on the fast path has left in its site. */
PCNTR_INLINE struct pcntr_window_steps *pcntr_steps_at(const struct pcntr_site *site)
{
    return pcntr_notes_of(site)->window->steps;
}

PCNTR_INLINE uint64_t pcntr_deed_key(uint64_t window_key, enum pcntr_deed deed, int pe)
{
    return window_key + PCNTR_WHOLE_DEEDS + (uint64_t)pe * PCNTR_DEEDS + deed;
}

PCNTR_INLINE struct pcntr_need pcntr_window_meeting(struct pcntr_window_steps *own, const struct pcntr_site *site,
                                                    enum pcntr_need_kind kind)
{
    uint64_t step = pcntr_note_meeting(&own->meetings, pcntr_take_step(&own->meetings.steps), site, PCNTR_NO_ROOT);
    return (struct pcntr_need){own->key + PCNTR_WINDOW_MEETINGS, step, PCNTR_NO_PE, .kind = kind};
}

/* Before a fence, or before the window is freed. */
PCNTR_INLINE void pcntr_window_meets(struct pcntr_thread *thread, const struct pcntr_site *site,
                                     struct pcntr_context *window, enum pcntr_need_kind kind)
{
    struct pcntr_window_steps *own = pcntr_steps_of(window);
    pcntr_needs_clear(&thread->needs, site);
    if (PCNTR_UNLIKELY(!own))
        return;
    struct pcntr_need need = pcntr_window_meeting(own, site, kind);
    pcntr_needs_add(&thread->needs, need);
    if (PCNTR_UNLIKELY(pcntr_may_span_hosts) && kind == PCNTR_NEEDS_STEP)
        pcntr_meeting_begins(thread, site, need.key, need.step, window->group->size, PCNTR_MEETS);
}

PCNTR_INLINE bool pcntr_epoch_has_group(const struct pcntr_epoch_group *epoch, MPI_Group handle)
{
    return PCNTR_LIKELY(epoch->handle == handle) &&
           PCNTR_LIKELY(!pcntr_differs(&pcntr_mpi_group_generation, epoch->generation));
}

/* `ahead` is 1 for an epoch that has yet to start. */
PCNTR_INLINE struct pcntr_need pcntr_need_of_post(uint64_t key, const struct pcntr_partner *target, uint64_t ahead)
{
    return (struct pcntr_need){key, target->starts + ahead, target->pe, .kind = PCNTR_MAY_NEED_STEP};
}

/* After MPI_Win_post, and before MPI_Win_wait or MPI_Win_test. */
void pcntr_window_posted(struct pcntr_context *window, MPI_Group origins);
void pcntr_window_awaits_origins(struct pcntr_thread *thread, struct pcntr_context *window);

/* Before and after MPI_Win_start, and MPI_Win_complete. */
void pcntr_window_starting(struct pcntr_thread *thread, struct pcntr_context *window, MPI_Group targets);
void pcntr_window_started(struct pcntr_context *window, MPI_Group targets);
void pcntr_window_completing(struct pcntr_thread *thread, struct pcntr_context *window);
void pcntr_window_completed(struct pcntr_context *window);

__attribute__((cold)) struct pcntr_partner *pcntr_window_find_target(struct pcntr_context *window, int rank);

/* NULL if the rank is none of the window's. */
PCNTR_INLINE struct pcntr_partner *pcntr_window_target(struct pcntr_context *window, int rank)
{
    const struct pcntr_window_steps *own = pcntr_steps_of(window);
    struct pcntr_partner *last = PCNTR_LIKELY(own) ? PCNTR_LOAD(own->last_locked) : NULL;
    return PCNTR_LIKELY(last) && PCNTR_LIKELY(last->rank == rank) ? last : pcntr_window_find_target(window, rank);
}

PCNTR_INLINE bool pcntr_holds_lock(const struct pcntr_partner *target, enum pcntr_deed lock)
{
    return target->steps[lock].count % 2;
}

/* For the sites of calls that note a lock. */
void pcntr_window_list_needs(const struct pcntr_site *site, struct pcntr_needs *needs);

PCNTR_INLINE void pcntr_note_lock(struct pcntr_site *site, uint64_t key, int pe, bool exclusive)
{
    struct pcntr_mpi_site *notes = pcntr_notes_of(site);
    PCNTR_NOTE(notes->window_key, key);
    PCNTR_NOTE(notes->locked_pe, pe);
    PCNTR_NOTE(notes->is_exclusive, exclusive);
}

/* A flush under a lock has needs, and the first is recorded with PCNTR_WAITS. Its shortcuts do neither. */
PCNTR_INLINE void pcntr_window_end_shortcuts(const struct pcntr_context *window)
{
    struct pcntr_shard *shard = PCNTR_LIKELY(window) ? PCNTR_LOAD(window->working[PCNTR_AT_TARGET]) : NULL;
    if (PCNTR_LIKELY(shard))
        pcntr_shard_end_shortcuts(shard);
}

/* Before MPI_Win_lock. `target` can be NULL. */
PCNTR_INLINE void pcntr_window_locking(struct pcntr_site *site, const struct pcntr_context *window,
                                       const struct pcntr_partner *target, int rank, bool exclusive)
{
    pcntr_window_end_shortcuts(window);
    pcntr_site_aim(site, rank);
    if (PCNTR_LIKELY(target))
        pcntr_note_lock(site, window->steps->key, target->pe, exclusive);
    else
        pcntr_note_lock(site, rank != MPI_PROC_NULL, PCNTR_NO_PE, exclusive);
}

/* After MPI_Win_lock, and after MPI_Win_unlock. `target` is not NULL. */
void pcntr_window_locked(const struct pcntr_site *site, struct pcntr_context *window, struct pcntr_partner *target);
void pcntr_window_unlocked(struct pcntr_context *window, struct pcntr_partner *target);

/* Before MPI_Win_lock_all and MPI_Win_unlock_all, and after either. */
void pcntr_window_awaits_all_locks(struct pcntr_thread *thread, struct pcntr_context *window);
void pcntr_window_toggled_all_locks(const struct pcntr_site *site, struct pcntr_context *window);

PCNTR_INLINE bool pcntr_has_locks(const struct pcntr_context *window)
{
    return __atomic_load_n(&window->ranks_locked, __ATOMIC_RELAXED);
}

/* Before a flush or unlock of one rank. It needs that rank's progress, and its lock if the library takes that late.
 * `target` is NULL unless some rank is locked. */
PCNTR_INLINE void pcntr_window_aim(struct pcntr_site *site, const struct pcntr_context *window,
                                   const struct pcntr_partner *target, int rank)
{
    pcntr_site_aim(site, rank);
    if (target)
        pcntr_note_lock(site, window->steps->key, target->pe, pcntr_holds_lock(target, PCNTR_EXCLUSIVE_LOCKS));
    else
        PCNTR_NOTE(pcntr_notes_of(site)->window_key, 0);
}

/* Each of these ends the call on the fast path of usual_windows.h, and gives back what it has `returned`. */
int pcntr_fence_ends(struct pcntr_site *site, int returned);
int pcntr_start_ends(struct pcntr_site *site, int returned);
int pcntr_complete_ends(struct pcntr_site *site, int returned);
int pcntr_lock_ends(struct pcntr_site *site, int returned);
int pcntr_unlock_ends(struct pcntr_site *site, int returned);

#pragma GCC visibility pop

#endif

/* The fast path of a window's synchronization calls, for calls.tbl. A call's window and target stay in its site. Unless
 * it `searches`, its condition has put them there, and it calls nothing before it forwards. */
#ifndef PCNTR_MPI_USUAL_WINDOWS_H
#define PCNTR_MPI_USUAL_WINDOWS_H

#include "mpi/window_steps.h"

#pragma GCC visibility push(hidden)

PCNTR_INLINE bool pcntr_site_has_window(const struct pcntr_site *site, MPI_Win handle)
{
    const struct pcntr_shard *shard = site->shard;
    return PCNTR_LIKELY(!pcntr_differs(&shard->fast_handle, PCNTR_HANDLE(handle))) &&
           PCNTR_LIKELY((pcntr_notes_of(site)->window = shard->context)->steps);
}

PCNTR_INLINE bool pcntr_site_has_target(const struct pcntr_site *site, int rank, bool locks)
{
    struct pcntr_mpi_site *notes = pcntr_notes_of(site);
    if (!locks && !pcntr_has_locks(notes->window)) {
        notes->target = NULL;
        return true;
    }
    struct pcntr_partner *last = PCNTR_LOAD(pcntr_steps_at(site)->last_locked);
    notes->target = last;
    return PCNTR_LIKELY(last) && PCNTR_LIKELY(last->rank == rank);
}

PCNTR_INLINE struct pcntr_context *pcntr_window_at(const struct pcntr_site *site, bool searches, MPI_Win handle)
{
    struct pcntr_mpi_site *notes = pcntr_notes_of(site);
    if (searches)
        notes->window = pcntr_mpi_window(site, handle);
    else if (!notes->window)
        __builtin_unreachable();
    return notes->window;
}

PCNTR_INLINE struct pcntr_partner *pcntr_target_at(const struct pcntr_site *site, bool searches, int rank, bool locks)
{
    struct pcntr_mpi_site *notes = pcntr_notes_of(site);
    if (searches)
        notes->target = notes->window && (locks || pcntr_has_locks(notes->window))
                            ? pcntr_window_target(notes->window, rank)
                            : NULL;
    else if (locks && !notes->target)
        __builtin_unreachable();
    return notes->target;
}

PCNTR_INLINE void pcntr_fence_begins(struct pcntr_thread *thread, const struct pcntr_site *site, bool searches,
                                     struct pcntr_context *window, int assertions)
{
    enum pcntr_need_kind kind = assertions & MPI_MODE_NOPRECEDE ? PCNTR_MAY_NEED_STEP : PCNTR_NEEDS_STEP;
    if (searches)
        pcntr_window_meets(thread, site, window, kind);
    else
        pcntr_needs_set_collective(&thread->needs, site, pcntr_window_meeting(window->steps, site, kind));
}

PCNTR_INLINE bool pcntr_has_room_for_targets(const struct pcntr_thread *thread, const struct pcntr_site *site)
{
    return PCNTR_LIKELY(pcntr_steps_at(site)->groups[PCNTR_TARGETS].size <= thread->needs.capacity);
}

PCNTR_INLINE void pcntr_await_usual_posts(struct pcntr_needs *needs, const struct pcntr_site *site, uint64_t ahead)
{
    const struct pcntr_epoch_group *epoch = &pcntr_steps_at(site)->groups[PCNTR_TARGETS];
    const struct pcntr_partner *target = epoch->partners;
    struct pcntr_need *need = needs->list;
    pcntr_needs_clear(needs, site);
    for (; target; target = target->next[PCNTR_TARGETS])
        pcntr_need_write(need++, pcntr_need_of_post(epoch->awaited_key, target, ahead));
    PCNTR_STORE(needs->count, epoch->size);
}

#define PCNTR_ON(handle, is_usual) (searches || (pcntr_site_has_window(site, handle) && (is_usual)))
#define PCNTR_FENCING(handle) PCNTR_ON(handle, !pcntr_may_span_hosts && thread->needs.capacity)
#define PCNTR_STARTING(handle, group)                                                                                  \
    PCNTR_ON(handle, pcntr_epoch_has_group(&pcntr_steps_at(site)->groups[PCNTR_TARGETS], group) &&                     \
                         pcntr_has_room_for_targets(thread, site))
#define PCNTR_COMPLETING(handle)                                                                                       \
    PCNTR_ON(handle, pcntr_steps_at(site)->has_started &&pcntr_has_room_for_targets(thread, site))
#define PCNTR_AIMING(handle, rank, locks) PCNTR_ON(handle, pcntr_site_has_target(site, rank, locks))

#define PCNTR_WINDOW(handle) struct pcntr_context *window = pcntr_mpi_window(site, handle)
#define PCNTR_SITE_WINDOW(handle) struct pcntr_context *window = pcntr_window_at(site, searches, handle)
#define PCNTR_TARGET(handle, rank, locks)                                                                              \
    if (slow)                                                                                                          \
        PCNTR_STORE(site->list_needs, pcntr_window_list_needs);                                                        \
    PCNTR_SITE_WINDOW(handle);                                                                                         \
    struct pcntr_partner *target = pcntr_target_at(site, searches, rank, locks)
#define PCNTR_WINDOW_AT(handle, rank)                                                                                  \
    PCNTR_TARGET(handle, rank, false);                                                                                 \
    pcntr_window_aim(site, window, target, rank)

#pragma GCC visibility pop

#endif

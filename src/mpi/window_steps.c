#include "mpi/window_steps.h"

#include <limits.h>

#include "base/log.h"
#include "base/memory.h"
#include "mpi/handlers.h"
#include "mpi/spin.h"
#include "mpi/transfers.h"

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

static __attribute__((noinline, cold)) bool list_partners(struct pcntr_window_steps *own, enum pcntr_partner_role role,
                                                          MPI_Group handle, bool accepted)
{
    uintptr_t generation = PCNTR_LOAD(pcntr_mpi_group_generation);
    const struct pcntr_group *group = pcntr_mpi_known_group(handle, accepted);
    enum pcntr_deed theirs = role == PCNTR_ORIGINS ? PCNTR_COMPLETES : PCNTR_POSTS;
    struct pcntr_epoch_group epoch = {.awaited_key = pcntr_deed_key(own->key, theirs, pcntr_process.pe),
                                      .handle = handle,
                                      .generation = group && PCNTR_MPI_SEES_EVERY_CALL ? generation : 0};
    pcntr_spin_lock(&own->is_locked, pcntr_mpi_threads_run_at_once);
    for (int rank = group ? group->size - 1 : -1; rank >= 0; rank--) {
        struct pcntr_partner *partner = partner_of(own, pcntr_group_pe(group, rank));
        if (partner) {
            enum pcntr_deed deed = role == PCNTR_ORIGINS ? PCNTR_POSTS : PCNTR_COMPLETES;
            pcntr_steps_start(&partner->steps[deed], pcntr_deed_key(own->key, deed, partner->pe), PCNTR_COUNTS_EPOCHS);
            partner->next[role] = epoch.partners;
            epoch.partners = partner;
            epoch.size++;
        }
    }
    own->groups[role] = epoch;
    pcntr_spin_unlock(&own->is_locked, pcntr_mpi_threads_run_at_once);
    return group;
}

/* After the library has accepted the group. Returns whether it is known. A window has one epoch of each role at a time,
 * whatever its threads. */
PCNTR_INLINE bool open_epoch(struct pcntr_window_steps *own, enum pcntr_partner_role role, MPI_Group handle)
{
    return pcntr_epoch_has_group(&own->groups[role], handle) || list_partners(own, role, handle, true);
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
                    (struct pcntr_need){own->groups[PCNTR_ORIGINS].awaited_key, origin->steps[PCNTR_POSTS].count,
                                        origin->pe, .kind = PCNTR_NEEDS_STEP});
}

static void await_posts(struct pcntr_needs *needs, const struct pcntr_window_steps *own, uint64_t ahead)
{
    EACH_PARTNER(target, own, PCNTR_TARGETS)
    pcntr_needs_add(needs, pcntr_need_of_post(own->groups[PCNTR_TARGETS].awaited_key, target, ahead));
}

void pcntr_window_starting(struct pcntr_thread *thread, struct pcntr_context *window, MPI_Group targets)
{
    struct pcntr_window_steps *own = pcntr_steps_of(window);
    pcntr_begin_needs(thread);
    if (own && (pcntr_epoch_has_group(&own->groups[PCNTR_TARGETS], targets) ||
                (!own->has_started && list_partners(own, PCNTR_TARGETS, targets, false))))
        await_posts(&thread->needs, own, 1);
    else
        pcntr_needs_add_unknown(&thread->needs);
}

PCNTR_INLINE void count_start(struct pcntr_window_steps *own, bool knows_targets)
{
    own->has_started = true;
    if (knows_targets)
        EACH_PARTNER(target, own, PCNTR_TARGETS)
    target->starts++;
}

void pcntr_window_started(struct pcntr_context *window, MPI_Group targets)
{
    struct pcntr_window_steps *own = pcntr_steps_of(window);
    if (own)
        count_start(own, open_epoch(own, PCNTR_TARGETS, targets));
}

void pcntr_window_completing(struct pcntr_thread *thread, struct pcntr_context *window)
{
    const struct pcntr_window_steps *own = pcntr_steps_of(window);
    pcntr_begin_needs(thread);
    if (own && own->has_started)
        await_posts(&thread->needs, own, 0);
}

/* Only now, because a library may keep every target waiting until the last has posted. */
PCNTR_INLINE void count_complete(struct pcntr_window_steps *own)
{
    own->has_started = false;
    EACH_PARTNER(target, own, PCNTR_TARGETS)
    pcntr_take_step(&target->steps[PCNTR_COMPLETES]);
}

void pcntr_window_completed(struct pcntr_context *window)
{
    if (pcntr_steps_of(window) && window->steps->has_started)
        count_complete(window->steps);
}

/* The functions that end a call go on to these where they would else make a call, and so need no stack frame. */
static __attribute__((noinline)) int end_completing(const struct pcntr_site *site, int returned, enum pcntr_reach reach)
{
    if (pcntr_mpi_result(returned) == MPI_SUCCESS)
        pcntr_mpi_complete_window(pcntr_notes_of(site)->window, reach);
    return pcntr_mpi_leave(site->thread, returned);
}

static __attribute__((noinline)) int end_tidying(const struct pcntr_site *site, struct pcntr_shard *shard,
                                                 enum pcntr_reach reach, uint32_t idle)
{
    pcntr_tidy_sole_shard(shard, reach, idle);
    return pcntr_mpi_succeed(site);
}

PCNTR_INLINE int end_epoch(const struct pcntr_site *site, const struct pcntr_context *window, enum pcntr_reach reach)
{
    struct pcntr_shard *shard = pcntr_shard_to_walk(window, reach);
    if (PCNTR_UNLIKELY(!shard))
        return end_completing(site, MPI_SUCCESS, reach);
    uint32_t idle = pcntr_complete_open_peers(shard, reach);
    return pcntr_needs_tidying(shard, reach, idle) ? end_tidying(site, shard, reach, idle) : pcntr_mpi_succeed(site);
}

int pcntr_fence_ends(struct pcntr_site *site, int returned)
{
    return PCNTR_UNLIKELY(pcntr_mpi_has_failed(returned))
               ? end_completing(site, returned, PCNTR_AT_TARGET)
               : end_epoch(site, pcntr_notes_of(site)->window, PCNTR_AT_TARGET);
}

int pcntr_complete_ends(struct pcntr_site *site, int returned)
{
    struct pcntr_context *window = pcntr_notes_of(site)->window;
    if (PCNTR_UNLIKELY(pcntr_mpi_has_failed(returned)))
        return end_completing(site, returned, PCNTR_AT_ORIGIN);
    count_complete(window->steps);
    return end_epoch(site, window, PCNTR_AT_ORIGIN);
}

int pcntr_start_ends(struct pcntr_site *site, int returned)
{
    if (PCNTR_LIKELY(pcntr_mpi_result(returned) == MPI_SUCCESS))
        count_start(pcntr_steps_at(site), true);
    return pcntr_mpi_leave(site->thread, returned);
}

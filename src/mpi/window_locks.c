/* The part of window_steps.h that is about locks. */
#include "mpi/handlers.h"
#include "mpi/spin.h"
#include "mpi/transfers.h"
#include "mpi/window_steps.h"

PCNTR_INLINE void toggle_lock(struct pcntr_steps *lock, const struct pcntr_site *site)
{
    PCNTR_STORE(lock->site, site->id);
    pcntr_take_step(lock);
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

void pcntr_window_locked(const struct pcntr_site *site, struct pcntr_context *window, struct pcntr_partner *target)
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

static __attribute__((noinline)) int end_locking(const struct pcntr_site *site, int returned)
{
    if (pcntr_mpi_result(returned) == MPI_SUCCESS)
        pcntr_window_locked(site, pcntr_notes_of(site)->window, pcntr_notes_of(site)->target);
    return pcntr_mpi_leave(site->thread, returned);
}

int pcntr_lock_ends(struct pcntr_site *site, int returned)
{
    const struct pcntr_mpi_site *notes = pcntr_notes_of(site);
    struct pcntr_window_steps *own = pcntr_steps_at(site);
    bool concurrent = pcntr_mpi_threads_run_at_once;
    if (PCNTR_UNLIKELY(pcntr_mpi_has_failed(returned)) || !pcntr_spin_try(&own->is_locked, concurrent))
        return end_locking(site, returned);
    if (PCNTR_UNLIKELY(!notes->target->steps[notes->is_exclusive ? PCNTR_EXCLUSIVE_LOCKS : PCNTR_SHARED_LOCKS].key)) {
        pcntr_spin_unlock(&own->is_locked, concurrent);
        return end_locking(site, returned);
    }
    count_locking(site, notes->window, notes->target);
    pcntr_spin_unlock(&own->is_locked, concurrent);
    return pcntr_mpi_succeed(site);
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

void pcntr_window_unlocked(struct pcntr_context *window, struct pcntr_partner *target)
{
    pcntr_spin_lock(&window->steps->is_locked, pcntr_mpi_threads_run_at_once);
    count_unlocking(window, target);
    pcntr_spin_unlock(&window->steps->is_locked, pcntr_mpi_threads_run_at_once);
}

static __attribute__((noinline)) int end_completing_rank(const struct pcntr_site *site)
{
    pcntr_complete_rank_on_every_shard(pcntr_notes_of(site)->window, site->target, PCNTR_AT_TARGET);
    return pcntr_mpi_succeed(site);
}

static __attribute__((noinline)) int end_unlocking(const struct pcntr_site *site, int returned)
{
    if (pcntr_mpi_result(returned) != MPI_SUCCESS)
        return pcntr_mpi_leave(site->thread, returned);
    pcntr_window_unlocked(pcntr_notes_of(site)->window, pcntr_notes_of(site)->target);
    return end_completing_rank(site);
}

int pcntr_unlock_ends(struct pcntr_site *site, int returned)
{
    struct pcntr_context *window = pcntr_notes_of(site)->window;
    if (PCNTR_UNLIKELY(pcntr_mpi_has_failed(returned) || pcntr_mpi_threads_run_at_once))
        return end_unlocking(site, returned);
    count_unlocking(window, pcntr_notes_of(site)->target);
    struct pcntr_shard *shard = pcntr_sole_shard(window, PCNTR_AT_TARGET);
    struct pcntr_peer *peer = PCNTR_LIKELY(shard) ? pcntr_peer_at_hand(shard, site->target) : NULL;
    if (PCNTR_UNLIKELY(!peer))
        return end_completing_rank(site);
    pcntr_complete_own_peer(shard, peer, PCNTR_AT_TARGET);
    return pcntr_mpi_succeed(site);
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

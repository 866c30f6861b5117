#include "core/completion.h"

#include "core/call_layer.h"
#include "core/thread.h"

/* Raises the counter `mark` to `level`. Returns by how much, which is 0 if another thread got there first. */
PCNTR_INLINE uint64_t advance(uint64_t *mark, uint64_t level, bool concurrent)
{
    uint64_t old = PCNTR_LOAD(*mark);
    while (pcntr_ahead(level, old)) {
        if (!concurrent)
            PCNTR_STORE(*mark, level);
        else if (!__atomic_compare_exchange_n(mark, &old, level, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            continue;
        return level - old;
    }
    return 0;
}

/* The same for a `level` that was read from a counter which `mark` follows. Only another thread can have passed it. */
PCNTR_INLINE uint64_t catch_up(uint64_t *mark, uint64_t level, bool concurrent)
{
    if (concurrent)
        return advance(mark, level, true);
    uint64_t gain = level - PCNTR_LOAD(*mark);
    PCNTR_STORE(*mark, level);
    return gain;
}

/* Pending falls only when something completes, so that is when its peak is noted. */
PCNTR_INLINE void note_peak(struct pcntr_shard *shard, enum pcntr_direction direction, uint64_t issued, bool concurrent)
{
    advance(&shard->peak[direction], pcntr_ahead(issued, PCNTR_LOAD(shard->completed[direction])), concurrent);
}

/* The caller may hold the lock, and a flush should not wait for it: the next one tries again. */
static __attribute__((noinline)) void try_to_retire(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    if (pcntr_shard_is_settled(shard, reach) && pthread_mutex_trylock(&pcntr_mutex) == 0) {
        pcntr_shard_retire(shard);
        pcntr_unlock();
    }
}

PCNTR_INLINE void retire_if_exited(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    if (PCNTR_UNLIKELY(PCNTR_LOAD(shard->thread->gone)))
        try_to_retire(shard, reach);
}

PCNTR_INLINE bool quiet_shard(struct pcntr_shard *shard, bool concurrent)
{
    bool found = false;
    uint64_t returned_writes = PCNTR_LOAD(shard->returned[PCNTR_WRITE]);
#pragma GCC unroll 2
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        uint64_t deferred = PCNTR_LOAD(shard->deferred[direction]);
        if (deferred == PCNTR_LOAD(shard->completed[direction]))
            continue;
        note_peak(shard, direction, deferred, concurrent);
        catch_up(&shard->completed[direction], deferred, concurrent);
        found = true;
    }
    return catch_up(&shard->delivered, returned_writes + PCNTR_LOAD(shard->completed[PCNTR_WRITE]), concurrent) ||
           found;
}

static __attribute__((noinline)) bool quiet_every_shard(struct pcntr_context *context)
{
    bool found = false;
    PCNTR_EACH_WORKING (shard, context, PCNTR_AT_TARGET) {
        found |= quiet_shard(shard, context->concurrent);
        retire_if_exited(shard, PCNTR_AT_TARGET);
    }
    return found;
}

bool pcntr_complete_quiet(struct pcntr_context *context)
{
    struct pcntr_shard *shard = pcntr_sole_shard(context, PCNTR_AT_TARGET);
    return shard ? quiet_shard(shard, false) : quiet_every_shard(context);
}

/* The totals bound each step, since a thread that is counting meanwhile can put back a count that was taken. */
void pcntr_complete_pe(struct pcntr_context *context, int rank)
{
    uint64_t quiets = PCNTR_LOAD(context->quiets);
    PCNTR_EACH_WORKING (shard, context, PCNTR_AT_TARGET) {
        struct pcntr_peer *peer = rank >= 0 ? pcntr_peer_find(shard, rank) : NULL;
        if (!peer || PCNTR_LOAD(peer->delivered) >> 32 != quiets)
            continue;
        for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
            uint64_t pending = __atomic_exchange_n(&peer->completed[direction], 0, __ATOMIC_ACQ_REL);
            uint64_t deferred = PCNTR_LOAD(shard->deferred[direction]);
            note_peak(shard, direction, deferred, true);
            advance(&shard->completed[direction],
                    pcntr_min(PCNTR_LOAD(shard->completed[direction]) + pending, deferred), true);
        }
        uint32_t undelivered = (uint32_t)__atomic_exchange_n(&peer->delivered, quiets << 32, __ATOMIC_ACQ_REL);
        uint64_t completed = PCNTR_LOAD(shard->returned[PCNTR_WRITE]) + PCNTR_LOAD(shard->completed[PCNTR_WRITE]);
        advance(&shard->delivered, pcntr_min(PCNTR_LOAD(shard->delivered) + undelivered, completed), true);
        retire_if_exited(shard, PCNTR_AT_TARGET);
    }
}

PCNTR_INLINE void complete_some(struct pcntr_shard *shard, enum pcntr_direction direction, uint64_t operations)
{
    note_peak(shard, direction, pcntr_shard_issued(shard, direction), true);
    __atomic_fetch_add(&shard->completed[direction], operations, __ATOMIC_RELEASE);
}

/* Returns whether this thread was the one to complete any of the first so many `operations`. */
PCNTR_INLINE bool claim(struct pcntr_shard *shard, struct pcntr_peer *peer, enum pcntr_direction direction,
                        uint64_t operations)
{
    uint64_t claimed = advance(&peer->completed[direction], operations, true);
    if (!claimed)
        return false;
    PCNTR_STORE(peer->flushes, (uint16_t)(PCNTR_LOAD(peer->flushes) + 1));
    complete_some(shard, direction, claimed);
    return true;
}

/* Returns whether the peer had anything to complete or deliver. */
PCNTR_INLINE bool complete_peer(struct pcntr_shard *shard, struct pcntr_peer *peer, enum pcntr_reach reach,
                                bool concurrent)
{
    if (!concurrent)
        return pcntr_complete_own_peer(shard, peer, reach);
    bool found = claim(shard, peer, PCNTR_READ, PCNTR_LOAD(peer->traffic[PCNTR_READ].operations));
    uint64_t writes = PCNTR_LOAD(peer->traffic[PCNTR_WRITE].operations);
    found |= claim(shard, peer, PCNTR_WRITE, writes);
    uint64_t delivered = reach == PCNTR_AT_TARGET ? advance(&peer->delivered, writes, true) : 0;
    if (!delivered)
        return found;
    __atomic_fetch_add(&shard->delivered, delivered, __ATOMIC_RELEASE);
    return true;
}

static __attribute__((noinline)) bool complete_rank_on_each(struct pcntr_context *context, int rank,
                                                            enum pcntr_reach reach)
{
    bool found = false;
    PCNTR_EACH_WORKING (shard, context, reach) {
        struct pcntr_peer *peer = pcntr_peer_find(shard, rank);
        if (peer)
            found |= complete_peer(shard, peer, reach, context->concurrent);
        retire_if_exited(shard, reach);
    }
    return found;
}

/* Most programs that ask for threads use a window from one. */
bool pcntr_complete_rank_on_every_shard(struct pcntr_context *context, int rank, enum pcntr_reach reach)
{
    struct pcntr_shard *shard = PCNTR_LOAD(context->working[reach]);
    if (shard && shard->thread == pcntr_self && !PCNTR_LOAD(shard->next_working[reach])) {
        struct pcntr_peer *peer = pcntr_peer_at_hand(shard, rank);
        if (PCNTR_LIKELY(peer))
            return complete_peer(shard, peer, reach, true);
    }
    return complete_rank_on_each(context, rank, reach);
}

/* Returns how many of its peers had nothing pending. */
PCNTR_INLINE uint32_t complete_list(struct pcntr_shard *shard, enum pcntr_peer_list_id id, enum pcntr_reach reach,
                                    bool concurrent)
{
    uint32_t idle = 0;
    for (uint32_t at = 0; at < shard->lists[id].size; at++)
        idle += !complete_peer(shard, shard->lists[id].peers[at], reach, concurrent);
    return idle;
}

/* Releases the shard's lock if it is `concurrent`. */
PCNTR_INLINE bool tidy(struct pcntr_shard *shard, enum pcntr_reach reach, uint32_t idle, bool concurrent)
{
    bool found = idle < shard->lists[PCNTR_OPEN].size;
    bool prunes = idle && pcntr_shard_wants_pruning(shard, PCNTR_FLUSHES, idle);
    if (reach == PCNTR_AT_TARGET && PCNTR_UNLIKELY(shard->lists[PCNTR_UNDELIVERED].size)) {
        complete_list(shard, PCNTR_UNDELIVERED, reach, concurrent);
        pcntr_shard_clear_list(shard, PCNTR_UNDELIVERED);
        found = true;
    }
    if (concurrent)
        pthread_mutex_unlock(&shard->lock);
    if (PCNTR_UNLIKELY(prunes))
        pcntr_shard_set_detour(shard, PCNTR_DETOUR_PRUNE, true);
    return found;
}

bool pcntr_tidy_sole_shard(struct pcntr_shard *shard, enum pcntr_reach reach, uint32_t idle)
{
    return tidy(shard, reach, idle, false);
}

static bool complete_shared_shard(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    pthread_mutex_lock(&shard->lock);
    return tidy(shard, reach, complete_list(shard, PCNTR_OPEN, reach, true), true);
}

bool pcntr_complete_every_shard(struct pcntr_context *context, enum pcntr_reach reach)
{
    bool found = false;
    PCNTR_EACH_WORKING (shard, context, reach) {
        /* Asking first spares the lock, or a long list that its thread has not come to prune. */
        bool asks = context->concurrent || PCNTR_LOAD(shard->detours) & PCNTR_DETOUR_PRUNE;
        if (!asks)
            found |= pcntr_complete_sole_shard(shard, reach);
        else if (!pcntr_shard_is_settled(shard, reach))
            found |= complete_shared_shard(shard, reach);
        retire_if_exited(shard, reach);
    }
    return found;
}

PCNTR_INLINE void claim_ticket(const struct pcntr_ticket *ticket, enum pcntr_direction direction)
{
    struct pcntr_peer *peer = ticket->peer;
    while (PCNTR_LOAD(peer->flushes) == ticket->flushes) {
        uint64_t completed = PCNTR_LOAD(peer->completed[direction]);
        if (!pcntr_ahead(PCNTR_LOAD(peer->traffic[direction].operations), completed))
            return;
        if (__atomic_compare_exchange_n(&peer->completed[direction], &completed, completed + 1, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE)) {
            complete_some(ticket->shard, direction, 1);
            return;
        }
    }
}

void pcntr_complete_fresh_ticket(const struct pcntr_ticket *ticket)
{
    if (ticket->direction == PCNTR_READ)
        claim_ticket(ticket, PCNTR_READ);
    else
        claim_ticket(ticket, PCNTR_WRITE);
}

void pcntr_complete_ticket(const struct pcntr_ticket *ticket)
{
    if (pcntr_ticket_is_fresh(ticket)) {
        pcntr_complete_fresh_ticket(ticket);
        return;
    }
    /* A request can outlive its window. */
    pcntr_lock();
    struct pcntr_context *context = pcntr_context_find(ticket->handle);
    if (context && context->serial == ticket->serial) {
        pcntr_context_wake(context);
        pcntr_complete_fresh_ticket(ticket);
    }
    pcntr_unlock();
}

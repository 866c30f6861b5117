#include "core/completion.h"

/* A longer open list is emptied when the whole window completes, so that completing never costs more than the
 * operations did. A shorter one stays, which keeps a stencil's neighbours on the fast path. */
enum { PEERS_LEFT_OPEN = 32 };

/* Moves a mark up to `level`, and returns how far this call moved it. */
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

PCNTR_INLINE void credit(uint64_t *total, uint64_t amount, bool concurrent)
{
    if (!concurrent)
        pcntr_add(total, amount);
    else if (amount)
        __atomic_fetch_add(total, amount, __ATOMIC_RELEASE);
}

/* Pending falls only when something completes, so that is when its peak is noted. */
PCNTR_INLINE void note_peak(struct pcntr_shard *shard, enum pcntr_direction direction, uint64_t issued, bool concurrent)
{
    advance(&shard->peak[direction], pcntr_ahead(issued, PCNTR_LOAD(shard->completed[direction])), concurrent);
}

PCNTR_INLINE void complete_quiet(struct pcntr_context *context, bool concurrent)
{
    PCNTR_EACH (shard, context->shards) {
        uint64_t returned_writes = PCNTR_LOAD(shard->returned[PCNTR_WRITE]);
#pragma GCC unroll 2
        for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
            uint64_t deferred = PCNTR_LOAD(shard->deferred[direction]);
            if (deferred == PCNTR_LOAD(shard->completed[direction]))
                continue;
            note_peak(shard, direction, deferred, concurrent);
            advance(&shard->completed[direction], deferred, concurrent);
        }
        advance(&shard->delivered, returned_writes + PCNTR_LOAD(shard->completed[PCNTR_WRITE]), concurrent);
    }
}

void pcntr_complete_quiet(struct pcntr_context *context)
{
    if (context->concurrent)
        complete_quiet(context, true);
    else
        complete_quiet(context, false);
}

PCNTR_INLINE void complete_some(struct pcntr_shard *shard, enum pcntr_direction direction, uint64_t operations,
                                bool concurrent)
{
    if (!operations)
        return;
    note_peak(shard, direction, pcntr_shard_issued(shard, direction), concurrent);
    credit(&shard->completed[direction], operations, concurrent);
}

PCNTR_INLINE void complete_peer(struct pcntr_shard *shard, struct pcntr_peer *peer, enum pcntr_reach reach,
                                bool concurrent)
{
    uint64_t writes = PCNTR_LOAD(peer->traffic[PCNTR_WRITE].operations);
    uint64_t reads = PCNTR_LOAD(peer->traffic[PCNTR_READ].operations);
    uint64_t new_writes = advance(&peer->completed[PCNTR_WRITE], writes, concurrent);
    uint64_t new_reads = advance(&peer->completed[PCNTR_READ], reads, concurrent);
    if (new_writes || new_reads)
        PCNTR_STORE(peer->flushes, (uint16_t)(PCNTR_LOAD(peer->flushes) + 1));
    complete_some(shard, PCNTR_WRITE, new_writes, concurrent);
    complete_some(shard, PCNTR_READ, new_reads, concurrent);
    if (reach == PCNTR_AT_TARGET)
        credit(&shard->delivered, advance(&peer->delivered, writes, concurrent), concurrent);
}

void pcntr_complete_rank(struct pcntr_context *context, int rank, enum pcntr_reach reach)
{
    PCNTR_EACH (shard, context->shards) {
        struct pcntr_peer *peer = pcntr_peer_find(shard, rank);
        if (peer && context->concurrent)
            complete_peer(shard, peer, reach, true);
        else if (peer)
            complete_peer(shard, peer, reach, false);
    }
}

static void complete_open_peers(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    for (uint32_t at = 0; at < shard->open_size; at++)
        complete_peer(shard, shard->open[at], reach, false);
    if (reach == PCNTR_AT_TARGET && shard->open_size > PEERS_LEFT_OPEN) {
        for (uint32_t at = 0; at < shard->open_size; at++)
            PCNTR_STORE(shard->open[at]->key, shard->open[at]->key | PCNTR_PEER_CLOSED);
        shard->open_size = 0;
    }
}

static bool is_settled(const struct pcntr_shard *shard, enum pcntr_reach reach)
{
    uint64_t writes =
        reach == PCNTR_AT_TARGET ? PCNTR_LOAD(shard->delivered) : PCNTR_LOAD(shard->completed[PCNTR_WRITE]);
    uint64_t reads = PCNTR_LOAD(shard->completed[PCNTR_READ]);
    return writes == pcntr_shard_issued(shard, PCNTR_WRITE) && reads == pcntr_shard_issued(shard, PCNTR_READ);
}

static void complete_every_peer(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    PCNTR_EACH (block, shard->blocks) {
        if (is_settled(shard, reach))
            return;
        for (uint32_t at = 0, size = PCNTR_LOAD(block->size); at < size; at++)
            complete_peer(shard, &block->peers[at], reach, true);
    }
}

void pcntr_complete_window(struct pcntr_context *context, enum pcntr_reach reach)
{
    PCNTR_EACH (shard, context->shards) {
        if (pcntr_lists_open_peers(context))
            complete_open_peers(shard, reach);
        else
            complete_every_peer(shard, reach);
    }
}

struct pcntr_ticket pcntr_ticket_of(struct pcntr_shard *shard, struct pcntr_peer *peer, enum pcntr_direction direction)
{
    return (struct pcntr_ticket){.shard = shard,
                                 .peer = peer,
                                 .handle = shard->handle,
                                 .serial = shard->context->serial,
                                 .contexts_closed = PCNTR_LOAD(pcntr_contexts_closed),
                                 .direction = direction,
                                 .flushes = PCNTR_LOAD(peer->flushes)};
}

static void complete_ticket(const struct pcntr_ticket *ticket)
{
    struct pcntr_peer *peer = ticket->peer;
    enum pcntr_direction direction = ticket->direction;
    bool concurrent = ticket->shard->context->concurrent;
    while (PCNTR_LOAD(peer->flushes) == ticket->flushes) {
        uint64_t completed = PCNTR_LOAD(peer->completed[direction]);
        if (!pcntr_ahead(PCNTR_LOAD(peer->traffic[direction].operations), completed))
            return;
        if (advance(&peer->completed[direction], completed + 1, concurrent)) {
            complete_some(ticket->shard, direction, 1, concurrent);
            return;
        }
    }
}

void pcntr_complete_ticket(const struct pcntr_ticket *ticket)
{
    if (PCNTR_LIKELY(ticket->contexts_closed == PCNTR_LOAD(pcntr_contexts_closed))) {
        complete_ticket(ticket);
        return;
    }
    /* A request can outlive its window. */
    pcntr_lock();
    const struct pcntr_context *context = pcntr_context_find(ticket->handle);
    if (context && context->serial == ticket->serial)
        complete_ticket(ticket);
    pcntr_unlock();
}

static uint64_t take(uint64_t *peak)
{
    /* Looking first leaves the cache line with its thread when there is nothing to take. */
    return PCNTR_LOAD(*peak) ? __atomic_exchange_n(peak, 0, __ATOMIC_ACQ_REL) : 0;
}

/* Returns whether the shard has issued anything. */
static bool read_issued(const struct pcntr_shard *shard, struct pcntr_sample *sample)
{
    uint64_t operations = 0;
    for (int quarter = 0; quarter <= PCNTR_QUARTERS; quarter++) {
        const struct pcntr_traffic *traffic = shard->quarters[quarter];
        struct pcntr_traffic writes = {PCNTR_LOAD(traffic[PCNTR_WRITE].operations),
                                       PCNTR_LOAD(traffic[PCNTR_WRITE].bytes)};
        struct pcntr_traffic reads = {PCNTR_LOAD(traffic[PCNTR_READ].operations),
                                      PCNTR_LOAD(traffic[PCNTR_READ].bytes)};
        sample->counters[PCNTR_ISSUED_WRITE] += writes.operations;
        sample->counters[PCNTR_BYTES_WRITTEN] += writes.bytes;
        sample->counters[PCNTR_ISSUED_READ] += reads.operations;
        sample->counters[PCNTR_BYTES_READ] += reads.bytes;
        operations |= writes.operations | reads.operations;
        if (quarter < PCNTR_QUARTERS) {
            sample->quarters[quarter].operations += writes.operations + reads.operations;
            sample->quarters[quarter].bytes += writes.bytes + reads.bytes;
        }
    }
    return operations;
}

static void read_completed(struct pcntr_shard *shard, struct pcntr_sample *sample, bool take_peaks)
{
    static const enum pcntr_counter columns[] = {PCNTR_COMPLETED_WRITE, PCNTR_COMPLETED_READ};
    bool can_block = shard->context->series.name.scope != PCNTR_WIN;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        uint64_t issued = pcntr_shard_issued(shard, direction);
        uint64_t returned = PCNTR_LOAD(shard->returned[direction]);
        uint64_t completed = returned + PCNTR_LOAD(shard->completed[direction]);
        sample->counters[columns[direction]] += completed;
        if (can_block)
            sample->blocked += pcntr_ahead(issued, returned + PCNTR_LOAD(shard->deferred[direction]));
        /* The sum of the threads' peaks: exact for one thread, a bound for several. */
        if (take_peaks) {
            uint64_t peak = pcntr_max(take(&shard->peak[direction]), take(&shard->blocking_peak[direction]));
            sample->peak[direction] += pcntr_max(peak, pcntr_ahead(issued, completed));
        }
    }
    sample->counters[PCNTR_DELIVERED_WRITE] += PCNTR_LOAD(shard->delivered);
}

void pcntr_read_call_layer(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    struct pcntr_context *context = (struct pcntr_context *)series;
    int issuing_threads = 0;
    sample->known = PCNTR_CALL_COUNTERS;
    PCNTR_EACH (shard, context->shards)
        issuing_threads += read_issued(shard, sample);
    PCNTR_EACH (shard, context->shards)
        read_completed(shard, sample, take_peaks);
    if (issuing_threads > 1 && context->record && !context->record->shared) {
        context->record->shared = true;
        pcntr_metadata_changed();
    }
}

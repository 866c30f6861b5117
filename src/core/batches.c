#include "core/batches.h"

#include "base/log.h"
#include "base/memory.h"
#include "core/shortcut.h"

/* After a few batches in a row a site rests for a share of its calls so far, unless the batches are that long. */
enum { BATCHES_IN_A_ROW = 2, CALLS_PER_RESTING_CALL = 3, SYNCS_UNTIL_COMPLETE = 64, SEEN_PER_UNSEEN = 4 };

void pcntr_batch_open(struct pcntr_site *site, struct pcntr_peer *peer, enum pcntr_direction direction)
{
    struct pcntr_batches *own = site->transfers->batches;
    if (!own) {
        own = pcntr_allocate(sizeof *own);
        if (!own) {
            pcntr_warn_out_of_memory();
            return;
        }
        *own = (struct pcntr_batches){.site = site, .batches_left = BATCHES_IN_A_ROW};
        PCNTR_STORE(site->transfers->batches, own);
    }
    PCNTR_STORE(own->before_open, pcntr_site_calls(site) - 1);
    PCNTR_STORE(own->is_open, true);
    own->first = pcntr_ticket_of(site->shard, peer, direction);
    own->peer_operations = peer->traffic[direction].operations;
    own->shard_operations = pcntr_shard_issued(site->shard, direction);
    own->deferred = site->shard->deferred[direction] + 1;
    own->syncs_left =
        pcntr_call_has(site->call, PCNTR_CALL_BLOCKING) && direction == PCNTR_READ ? 0 : SYNCS_UNTIL_COMPLETE;
    if (!site->thread->batches)
        pcntr_close_shortcuts();
    if (!own->is_listed) {
        own->is_listed = true;
        own->next = site->thread->batches;
        site->thread->batches = own;
    }
    site->thread->is_watched = true;
}

/* The size of the open batch, or 0 if too much of it may have come before it was opened. */
static uint64_t size_of(const struct pcntr_batches *own, uint64_t calls)
{
    uint64_t before = PCNTR_LOAD(own->before_open);
    uint64_t seen = pcntr_ahead(calls, before);
    return seen >= SEEN_PER_UNSEEN * pcntr_ahead(before, PCNTR_LOAD(own->at_sync)) ? seen : 0;
}

/* A share that holds whatever other sites have issued. */
static uint64_t least_per_peer(const struct pcntr_batches *own, uint64_t size)
{
    const struct pcntr_site_transfers *transfers = own->site->transfers;
    uint64_t peers =
        (uint64_t)(PCNTR_LOAD(transfers->order_cut) ? pcntr_process.pes : PCNTR_LOAD(transfers->order_size));
    return pcntr_max(size / pcntr_max(pcntr_min(peers, (uint64_t)pcntr_process.pes), 1), 1);
}

/* By the first peer's share of all that the shard has issued since. */
static uint64_t likely_per_peer(const struct pcntr_batches *own, uint64_t size)
{
    enum pcntr_direction direction = own->first.direction;
    uint64_t to_peer = own->first.peer->traffic[direction].operations - own->peer_operations + 1;
    uint64_t to_all = pcntr_shard_issued(own->first.shard, direction) - own->shard_operations + 1;
    return pcntr_share(to_peer, pcntr_min(size, to_all), to_all);
}

static struct pcntr_batch_totals with_batch(const struct pcntr_batches *own, uint64_t calls, uint64_t size,
                                            uint64_t per_peer)
{
    uint64_t weight = pcntr_ahead(calls, PCNTR_LOAD(own->totals.operations));
    per_peer = pcntr_max(per_peer, least_per_peer(own, size));
    return (struct pcntr_batch_totals){calls, PCNTR_LOAD(own->totals.batches) + (weight + size / 2) / size,
                                       PCNTR_LOAD(own->totals.peer_batches) + (weight + per_peer / 2) / per_peer};
}

struct pcntr_batch_totals pcntr_batch_totals_of(const struct pcntr_batches *own)
{
    uint64_t calls = pcntr_site_calls(own->site);
    uint64_t size = PCNTR_LOAD(own->is_open) ? size_of(own, calls) : 0;
    if (size)
        return with_batch(own, calls, size, 1);
    return (struct pcntr_batch_totals){PCNTR_LOAD(own->totals.operations), PCNTR_LOAD(own->totals.batches),
                                       PCNTR_LOAD(own->totals.peer_batches)};
}

static void close_batch(struct pcntr_batches *own, bool context_lives)
{
    uint64_t calls = pcntr_site_calls(own->site);
    uint64_t size = size_of(own, calls);
    if (size) {
        struct pcntr_batch_totals totals = with_batch(own, calls, size, context_lives ? likely_per_peer(own, size) : 1);
        own->uncredited += calls - own->totals.operations;
        PCNTR_STORE(own->totals.batches, totals.batches);
        PCNTR_STORE(own->totals.peer_batches, totals.peer_batches);
        PCNTR_STORE(own->totals.operations, totals.operations);
    }
    PCNTR_STORE(own->is_open, false);
    PCNTR_STORE(own->at_sync, calls);
    if (size && size < calls / CALLS_PER_RESTING_CALL && --own->batches_left == 0) {
        own->batches_left = BATCHES_IN_A_ROW;
        own->resting_until = calls + calls / CALLS_PER_RESTING_CALL;
    } else {
        /* Sends the first operation of the next batch through the slow path. */
        PCNTR_STORE(own->site->shard, &pcntr_no_shard);
    }
}

static bool is_complete(const struct pcntr_batches *own)
{
    const struct pcntr_ticket *first = &own->first;
    if (first->shard->name.scope == PCNTR_WIN)
        return PCNTR_LOAD(first->peer->completed[first->direction]) >= own->peer_operations;
    if (first->direction == PCNTR_WRITE)
        return PCNTR_LOAD(first->shard->delivered) >= own->shard_operations;
    return PCNTR_LOAD(first->shard->completed[PCNTR_READ]) >= own->deferred;
}

static void credit(struct pcntr_batches *own, const struct pcntr_site *site)
{
    for (int at = 0; at < PCNTR_MOST_COMPLETERS && own->uncredited; at++) {
        struct pcntr_completer *completer = &own->completers[at];
        if (!completer->site || completer->site == site) {
            pcntr_add(&completer->operations, own->uncredited);
            PCNTR_STORE(completer->site, site);
            break;
        }
    }
    own->uncredited = own->syncs_left = 0;
}

/* The lock keeps other threads from freeing the contexts. */
void pcntr_batches_end(struct pcntr_thread *thread)
{
    pcntr_lock();
    for (struct pcntr_batches **link = &thread->batches, *own; (own = *link);) {
        const struct pcntr_ticket *first = &own->first;
        bool lives = first->shard->handle == first->handle && first->shard->context->serial == first->serial;
        if (own->is_open)
            close_batch(own, lives);
        if (own->syncs_left && (!lives || is_complete(own)))
            credit(own, pcntr_marked_site(thread->marker));
        own->is_listed = own->syncs_left && --own->syncs_left;
        if (own->is_listed)
            link = &own->next;
        else
            *link = own->next;
    }
    pcntr_unlock();
    pcntr_update_watch(thread);
}

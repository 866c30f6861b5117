#include "core/examine.h"

#include "base/settings.h"
#include "core/context_state.h"
#include "core/python.h"
#include "core/thread.h"

enum {
    CALLS_ALL_EXAMINED = 256,
    SAMPLES_PER_DOUBLING = 64, /* roughly */
    LONGEST_MEAN_GAP = 4096,
    RUN_ALL_EXAMINED = 64,
    MOST_SHARD_CELLS_SEARCHED = 32,
};

/* Samples the stack, and returns how many calls this one stands for. */
static uint64_t examine(struct pcntr_site *site, uint64_t bytes)
{
    uint64_t calls = site->granted + 1;
    uint64_t weight = calls - site->examined_calls;
    site->examined_calls = calls;
    site->weight = weight;
    if (site->address && pcntr_settings()->stacks) {
        uintptr_t python_state = pcntr_python_state();
        PCNTR_STORE(site->thread->identity.python_state, python_state);
        pcntr_stack_sample(&site->stacks, &site->thread->walker, python_state, site->address, weight, bytes);
    }
    return weight;
}

/* Gaps are random, or a loop's period could hide all but one of its callers. */
static void schedule_next(struct pcntr_site *site, uint64_t longest_gap)
{
    uint64_t calls = site->examined_calls;
    uint64_t mean = calls < CALLS_ALL_EXAMINED ? 0 : pcntr_min(calls / SAMPLES_PER_DOUBLING, LONGEST_MEAN_GAP);
    uint64_t choices = pcntr_min(2 * mean, longest_gap) + 1;
    site->random = pcntr_hash(site->random, calls);
    uint64_t gap = (site->random >> 32) * choices >> 32;
    if (site->closeup_due > calls)
        gap = pcntr_min(gap, site->closeup_due - calls - 1);
    PCNTR_STORE(site->countdown, (int64_t)gap);
    PCNTR_STORE(site->granted, calls + gap);
}

static void add_issued(struct pcntr_traffic *total, const struct pcntr_shard *shard)
{
#pragma GCC unroll 5
    for (int quarter = 0; quarter <= PCNTR_QUARTERS; quarter++) {
        const struct pcntr_traffic *traffic = shard->quarters[quarter];
        total->operations += PCNTR_LOAD(traffic[PCNTR_WRITE].operations) + PCNTR_LOAD(traffic[PCNTR_READ].operations);
        total->bytes += PCNTR_LOAD(traffic[PCNTR_WRITE].bytes) + PCNTR_LOAD(traffic[PCNTR_READ].bytes);
    }
}

/* It stays unknown for a thread with many contexts, and over calls between which a context took its counts away. */
static void note_moved(struct pcntr_site *site, uint64_t gaps)
{
    struct pcntr_site_moved *moved = &site->moved;
    const struct pcntr_map *shards = &site->thread->shards;
    if (shards->mask >= MOST_SHARD_CELLS_SEARCHED)
        return;
    struct pcntr_traffic total = {0};
    for (size_t at = 0, left = shards->size; left; at++) {
        if (shards->cells[at].value) {
            add_issued(&total, shards->cells[at].value);
            left--;
        }
    }
    uint64_t closed = PCNTR_LOAD(pcntr_contexts_closed) + 1;
    if (closed == moved->contexts_closed) {
        pcntr_add(&moved->traffic.operations, pcntr_ahead(total.operations, moved->thread_total.operations));
        pcntr_add(&moved->traffic.bytes, pcntr_ahead(total.bytes, moved->thread_total.bytes));
        pcntr_add(&moved->gaps, gaps);
    }
    moved->thread_total = total;
    moved->contexts_closed = closed;
}

void pcntr_site_note_blocks(struct pcntr_site *site, uint64_t blocks, uint64_t bytes)
{
    if (blocks < 2 || !pcntr_site_is_examined(site))
        return;
    pcntr_add(&site->layout.blocks, site->weight * blocks);
    pcntr_add(&site->layout.bytes, site->weight * bytes);
    pcntr_add(&site->layout.calls, site->weight);
}

void pcntr_site_note_no_op(struct pcntr_site *site)
{
    if (pcntr_site_is_examined(site))
        pcntr_add(&site->transfers->no_op_calls, site->weight);
}

void pcntr_site_count_call(struct pcntr_site *site)
{
    if (!pcntr_count_down(&site->countdown))
        return;
    uint64_t weight = examine(site, 0);
    if (pcntr_call_has(site->call, PCNTR_CALL_SYNCHRONIZES))
        note_moved(site, weight);
    schedule_next(site, UINT64_MAX);
}

/* Returns how many calls may pass unseen. While the order is being recorded that is a fraction of the current run of
 * calls to one peer, so the next peer is not missed. */
static uint64_t extend_order(struct pcntr_site_transfers *transfers, int pe, uint64_t calls)
{
    int size = transfers->order_size;
    if (pe != PCNTR_NO_PE && (size == 0 || transfers->order[size - 1] != pe)) {
        transfers->calls_at_last_turn = calls;
        if (size < transfers->order_capacity) {
            transfers->order[size] = pe;
            PCNTR_STORE(transfers->order_size, size + 1);
        } else {
            PCNTR_STORE(transfers->order_cut, true);
        }
    }
    uint64_t run = calls - transfers->calls_at_last_turn;
    if (transfers->order_cut)
        return UINT64_MAX;
    return run < RUN_ALL_EXAMINED ? 0 : run / 8;
}

static void note_context(struct pcntr_site *site, struct pcntr_name name)
{
    struct pcntr_site_transfers *transfers = site->transfers;
    if (!transfers->has_context) {
        transfers->context = name;
        PCNTR_STORE(transfers->has_context, true);
    } else if (transfers->context.scope != name.scope || transfers->context.number != name.number) {
        PCNTR_STORE(site->several_contexts, true);
    }
}

/* On any of the thread's contexts, since a pipeline can alternate between two; on this one alone if it has many. */
static bool thread_has_pending(const struct pcntr_shard *current, enum pcntr_direction direction)
{
    const struct pcntr_map *shards = &current->thread->shards;
    bool pending = pcntr_shard_has_pending(current, direction);
    if (shards->size > 1 && shards->mask < MOST_SHARD_CELLS_SEARCHED)
        for (size_t at = 0; !pending && at <= shards->mask; at++)
            pending = shards->cells[at].value && pcntr_shard_has_pending(shards->cells[at].value, direction);
    return pending;
}

void pcntr_site_count_transfer(struct pcntr_site *site, const struct pcntr_shard *shard, int rank, uint64_t bytes)
{
    struct pcntr_site_transfers *transfers = site->transfers;
    note_context(site, shard->name);
    pcntr_add(&site->bytes, bytes);
    if (!pcntr_count_down(&site->countdown))
        return;
    uint64_t weight = examine(site, bytes);
    int pe = pcntr_group_pe(shard->group, rank);
    pcntr_add(&transfers->sizes[pcntr_size_bin(bytes)], weight);
    if (pe == pcntr_process.pe)
        pcntr_add(&transfers->self_calls, weight);
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
        if (thread_has_pending(shard, direction))
            pcntr_add(&transfers->during[direction], weight);
    schedule_next(site, extend_order(transfers, pe, site->examined_calls));
}

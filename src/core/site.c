#include "core/site.h"

#include <stdlib.h>

#include "core/context.h"
#include "core/log.h"
#include "core/phase.h"

enum {
    MOST_SITES = 8192,
    LONGEST_ORDER = 256,
    ROUNDS_IN_ORDER = 4,
    CALLS_ALL_EXAMINED = 256,
    SAMPLES_PER_DOUBLING = 64, /* roughly */
    LONGEST_MEAN_GAP = 4096,
    RUN_ALL_EXAMINED = 64,
    MOST_SHARD_CELLS_SEARCHED = 32,
};

struct pcntr_site *pcntr_sites;
struct pcntr_site pcntr_no_site;

static struct pcntr_site *armed_sites;
static uint32_t site_count;

static uint64_t key_of(const struct pcntr_call *call, uintptr_t address)
{
    return (uint64_t)address ^ (uint64_t)call->id << 52;
}

static struct pcntr_site *look_up(const struct pcntr_thread *thread, const struct pcntr_call *call, uintptr_t address,
                                  uint32_t phase)
{
    struct pcntr_site *site = pcntr_map_get(&thread->sites, key_of(call, address));
    while (site && site->phase != phase)
        site = site->in_other_phase;
    return site;
}

static struct pcntr_site *make(struct pcntr_thread *thread, const struct pcntr_call *call, uintptr_t address,
                               uint32_t phase)
{
    size_t order_capacity = pcntr_min((uint64_t)pcntr_process.pes * ROUNDS_IN_ORDER, LONGEST_ORDER);
    size_t transfers_size = call->transfers ? sizeof(struct pcntr_site_transfers) + order_capacity * sizeof(int) : 0;
    struct pcntr_site *site = calloc(1, sizeof *site + transfers_size);
    struct pcntr_site *in_other_phase = pcntr_map_get(&thread->sites, key_of(call, address));
    if (!site || !pcntr_map_put(&thread->sites, key_of(call, address), site)) {
        free(site);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    *site = (struct pcntr_site){.shard = &pcntr_no_shard,
                                .datatype = PCNTR_NO_HANDLE,
                                .address = address,
                                .call = call,
                                .thread = thread,
                                .id = site_count + 1,
                                .phase = phase,
                                .next = pcntr_sites,
                                .in_other_phase = in_other_phase};
    if (call->transfers) {
        site->transfers = (struct pcntr_site_transfers *)(site + 1);
        site->transfers->order_capacity = (int)order_capacity;
    }
    PCNTR_STORE(site_count, site->id);
    PCNTR_STORE(pcntr_sites, site);
    return site;
}

/* Lock held, which keeps the phase from changing while a site is armed for it. */
static struct pcntr_site *arm(struct pcntr_thread *thread, const struct pcntr_call *call, uintptr_t address)
{
    struct pcntr_site *site = look_up(thread, call, address, pcntr_current_phase);
    if (!site && site_count >= MOST_SITES) {
        pcntr_warn("max-sites",
                   "more than %d call sites, counting each thread and phase apart; the further ones are added up per "
                   "call. Use fewer different phases",
                   MOST_SITES);
        site = look_up(thread, call, 0, 0);
        return site ? site : make(thread, call, 0, 0);
    }
    if (!site)
        site = make(thread, call, address, pcntr_current_phase);
    if (site && !site->armed_for && pcntr_is_active()) {
        PCNTR_STORE(site->armed_for, address);
        site->next_armed = armed_sites;
        armed_sites = site;
    }
    return site;
}

struct pcntr_site *pcntr_site_find(struct pcntr_thread *thread, const struct pcntr_call *call, uintptr_t address)
{
    struct pcntr_site **cached = pcntr_site_cell(thread, call->id, address);
    if (!pcntr_differs(&(*cached)->armed_for, address))
        return *cached;
    struct pcntr_site *site = look_up(thread, call, address, PCNTR_LOAD(pcntr_current_phase));
    struct pcntr_site *overflow = !site && PCNTR_LOAD(site_count) >= MOST_SITES ? look_up(thread, call, 0, 0) : NULL;
    if (overflow)
        return overflow;
    if (!site || pcntr_differs(&site->armed_for, address)) {
        pcntr_lock();
        site = arm(thread, call, address);
        pcntr_unlock();
    }
    if (site)
        *cached = site;
    return site;
}

void pcntr_disarm_sites(void)
{
    for (; armed_sites; armed_sites = armed_sites->next_armed)
        PCNTR_STORE(armed_sites->armed_for, 0);
}

/* Samples the stack, and returns how many calls this one stands for. */
static uint64_t examine(struct pcntr_site *site, uint64_t bytes)
{
    uint64_t calls = site->granted + 1;
    uint64_t weight = calls - site->examined_calls;
    site->examined_calls = calls;
    if (site->address)
        pcntr_stack_sample(&site->stacks, site->address, weight, bytes);
    return weight;
}

/* Gaps are random, or a loop's period could hide all but one of its callers. */
static void schedule_next(struct pcntr_site *site, uint64_t longest_gap)
{
    uint64_t calls = site->examined_calls;
    uint64_t mean = calls < CALLS_ALL_EXAMINED ? 0 : pcntr_min(calls / SAMPLES_PER_DOUBLING, LONGEST_MEAN_GAP);
    uint64_t choices = pcntr_min(2 * mean, longest_gap) + 1;
    site->thread->random = pcntr_hash(site->thread->random, calls);
    uint64_t gap = (site->thread->random >> 32) * choices >> 32;
    PCNTR_STORE(site->countdown, (int64_t)gap);
    PCNTR_STORE(site->granted, calls + gap);
}

void pcntr_site_count_call(struct pcntr_site *site)
{
    if (!pcntr_count_down(&site->countdown))
        return;
    examine(site, 0);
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

static bool has_pending(const struct pcntr_shard *shard, enum pcntr_direction direction)
{
    uint64_t completed = PCNTR_LOAD(shard->returned[direction]) + PCNTR_LOAD(shard->completed[direction]);
    return PCNTR_LOAD(shard->handle) != PCNTR_NO_HANDLE && pcntr_ahead(pcntr_shard_issued(shard, direction), completed);
}

/* On any of the thread's contexts, since a pipeline can alternate between two; on this one alone if it has many. */
static bool thread_has_pending(const struct pcntr_shard *current, enum pcntr_direction direction)
{
    const struct pcntr_map *shards = &current->thread->shards;
    bool pending = has_pending(current, direction);
    if (shards->size > 1 && shards->mask < MOST_SHARD_CELLS_SEARCHED)
        for (size_t at = 0; !pending && at <= shards->mask; at++)
            pending = shards->cells[at].value && has_pending(shards->cells[at].value, direction);
    return pending;
}

void pcntr_site_count_transfer(struct pcntr_site *site, const struct pcntr_shard *shard, int rank, uint64_t bytes)
{
    struct pcntr_site_transfers *transfers = site->transfers;
    note_context(site, shard->context->series.name);
    pcntr_add(&site->bytes, bytes);
    if (!pcntr_count_down(&site->countdown))
        return;
    uint64_t weight = examine(site, bytes);
    int pe = pcntr_group_pe(shard->context->group, rank);
    uint64_t bin = bytes ? 64 - (uint64_t)__builtin_clzll(bytes) : 0;
    pcntr_add(&transfers->sizes[pcntr_min(bin, PCNTR_SIZE_BINS - 1)], weight);
    if (pe == pcntr_process.pe)
        pcntr_add(&transfers->self_calls, weight);
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
        if (thread_has_pending(shard, direction))
            pcntr_add(&transfers->during[direction], weight);
    schedule_next(site, extend_order(transfers, pe, site->examined_calls));
}

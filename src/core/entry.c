#include "core/entry.h"

#include "base/log.h"
#include "base/memory.h"
#include "core/closeup.h"
#include "core/examine.h"
#include "core/other_tools.h"
#include "core/phase.h"
#include "core/trips.h"

enum { MOST_SITES = 8192, LONGEST_ORDER = 256, ROUNDS_IN_ORDER = 4 };

static uint64_t key_of(const struct pcntr_call *call, uintptr_t address, uint32_t phase)
{
    return pcntr_hash(pcntr_hash(call->id, 0) ^ address, 0) + phase;
}

uintptr_t pcntr_program_address(struct pcntr_thread *thread, const struct pcntr_call *call, uintptr_t address)
{
    static struct pcntr_tool no_tool;
    struct pcntr_tool *tool = pcntr_map_get(&thread->tools, key_of(call, address, 0));
    if (!tool) {
        struct pcntr_tool found = pcntr_tool_in_front(call->name, address, &thread->walker);
        tool = found.module ? pcntr_allocate(sizeof *tool) : NULL;
        if (tool)
            *tool = found;
        if (!pcntr_map_put(&thread->tools, key_of(call, address, 0), tool ? tool : &no_tool)) {
            pcntr_free(tool);
            return address;
        }
    }
    return tool && tool->module ? pcntr_caller_of_tool(*tool, address, &thread->walker) : address;
}

/* Lock held, as for the next. */
static struct pcntr_site *make(struct pcntr_site plan)
{
    uint64_t key = key_of(plan.call, plan.address, plan.phase);
    size_t order_capacity = pcntr_min((uint64_t)pcntr_process.pes * ROUNDS_IN_ORDER, LONGEST_ORDER);
    size_t transfers_size = sizeof(struct pcntr_site_transfers) + order_capacity * sizeof(int);
    bool transfers = pcntr_call_has(plan.call, PCNTR_CALL_TRANSFERS);
    struct pcntr_site *site = pcntr_allocate(sizeof *site + (transfers ? transfers_size : 0));
    plan.in_other_module = pcntr_map_get(&plan.thread->sites, key);
    if (!site || !pcntr_map_put(&plan.thread->sites, key, site)) {
        pcntr_free(site);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    *site = plan;
    site->shard = &pcntr_no_shard;
    site->target = -1;
    site->source_cache[0] = PCNTR_NO_HANDLE;
    site->random = pcntr_hash(key, (uint64_t)pcntr_process.pe);
    if (transfers) {
        site->transfers = (struct pcntr_site_transfers *)(site + 1);
        site->transfers->order_capacity = (int)order_capacity;
    }
    pcntr_site_enlist(site);
    return site;
}

static struct pcntr_site *look_up(struct pcntr_site plan)
{
    struct pcntr_site *site = pcntr_map_get(&plan.thread->sites, key_of(plan.call, plan.address, plan.phase));
    while (site && site->module != plan.module)
        site = site->in_other_module;
    return site;
}

static bool sites_are_full(void)
{
    const struct pcntr_site *newest = PCNTR_LOAD(pcntr_sites);
    return newest && newest->id >= MOST_SITES;
}

/* The lock keeps the phase from changing while a site is armed for it. */
static struct pcntr_site *arm(struct pcntr_site plan)
{
    struct pcntr_site overflow = {.thread = plan.thread, .call = plan.call};
    pcntr_lock();
    plan.phase = pcntr_current_phase;
    struct pcntr_site *site = look_up(plan);
    if (!site && sites_are_full()) {
        pcntr_warn("max-sites",
                   "more than %d call sites, counting each thread and phase apart; the further ones are added up per "
                   "call. Use fewer different phases",
                   MOST_SITES);
        site = look_up(plan = overflow);
    }
    site = site ? site : make(plan);
    if (site && site->address)
        pcntr_site_arm(site);
    pcntr_unlock();
    return site;
}

static struct pcntr_site *find_site(struct pcntr_thread *thread, const struct pcntr_call *call, uintptr_t address)
{
    uint32_t phase = PCNTR_LOAD(pcntr_current_phase);
    struct pcntr_site *site = pcntr_map_get(&thread->sites, key_of(call, address, phase));
    if (site && !pcntr_differs(&site->armed_for, address))
        return site;
    struct pcntr_site plan = {
        .thread = thread, .call = call, .address = address, .module = pcntr_module_at(address), .phase = phase};
    thread->overflow_caller = address;
    site = sites_are_full() && !look_up(plan) ? look_up((struct pcntr_site){.thread = thread, .call = call}) : NULL;
    return site ? site : arm(plan);
}

static void cache_site(struct pcntr_thread *thread, struct pcntr_site **cell, struct pcntr_site *site)
{
    size_t index = (size_t)(cell - thread->site_cache);
    PCNTR_STORE(thread->cells_used[index / 64], thread->cells_used[index / 64] | UINT64_C(1) << index % 64);
    PCNTR_STORE(*cell, site);
}

void pcntr_ask_for_next_call(struct pcntr_thread *thread)
{
    PCNTR_STORE(thread->is_asked, true);
    for (size_t word = 0; word < sizeof thread->cells_used / sizeof *thread->cells_used; word++)
        for (uint64_t used = PCNTR_LOAD(thread->cells_used[word]); used; used &= used - 1)
            PCNTR_STORE(thread->site_cache[64 * word + (size_t)__builtin_ctzll(used)], &pcntr_no_site);
}

static void answer(struct pcntr_thread *thread, const struct pcntr_site *site)
{
    thread->answered = (struct pcntr_stretch){pcntr_marked_site(thread->marker), site};
    PCNTR_STORE(thread->is_asked, false);
}

struct pcntr_thread *pcntr_enter(const struct pcntr_call *call, uintptr_t address)
{
    struct pcntr_thread *thread = pcntr_is_active() ? pcntr_attach() : NULL;
    if (!thread)
        return NULL;
    struct pcntr_site *site = pcntr_cached_site(thread, call->id, address);
    bool is_cached = !pcntr_differs(&site->armed_for, address);
    if (!is_cached)
        address = pcntr_program_address(thread, call, address);
    if (pcntr_current_site(thread) && pcntr_is_nested_at(address))
        return NULL;
    if (!is_cached) {
        site = find_site(thread, call, address);
        if (!site)
            return NULL;
        cache_site(thread, pcntr_site_cell(thread, call->id, address), site);
    }
    if (PCNTR_UNLIKELY(PCNTR_LOAD(thread->is_asked)))
        answer(thread, site);
    if (!is_cached || site->countdown <= 0)
        pcntr_closeup_enter(thread, site);
    if (!pcntr_call_has(call, PCNTR_CALL_TRANSFERS))
        pcntr_site_count_call(site);
    PCNTR_STORE(thread->marker, (uintptr_t)site);
    pcntr_trip_may_begin(thread, site);
    return thread;
}

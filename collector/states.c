#include "collector/states.h"

#include "base/log.h"
#include "core/phase.h"
#include "core/trips.h"
#include "waits/waits.h"

PCNTR_DECLARE_TABLE(calls, {.name = "time_ns"}, {.name = "pe"}, {.name = "thread"}, {"call", .type = PCNTR_WORD},
                    {.name = "site"}, {.name = "since_ns"}, {.name = "moved_ns"});

const struct pcntr_table *const pcntr_calls_table = &calls_table;

static struct pcntr_text sightings;  /* an array, by thread id */
static struct pcntr_text site_times; /* an array of nanoseconds, by site id */
static uint64_t phase_times[PCNTR_MAX_PHASES];
static uint64_t library_ns;
static uint64_t calls_seen;

/* Grows the array with zeros as far as needed. NULL if memory ran out. */
static void *element(struct pcntr_text *array, size_t index, size_t size)
{
    size_t missing = pcntr_ahead((index + 1) * size, array->size);
    char *room = missing ? pcntr_text_room(array, missing) : NULL;
    if (room) {
        memset(room, 0, missing);
        array->size += missing;
    } else if (missing) {
        pcntr_warn_out_of_memory();
        return NULL;
    }
    return array->data + index * size;
}

bool pcntr_states_sample(uint64_t now, uint64_t elapsed)
{
    bool in_library = false;
    pcntr_waits_collector_woke();
    pcntr_add(&pcntr_wake_ups, 1);
    PCNTR_EACH_LIVE_THREAD (thread) {
        uintptr_t marker = PCNTR_LOAD(thread->marker);
        const struct pcntr_site *site = pcntr_marked_site(marker);
        bool is_inside = site && !(marker & PCNTR_HAS_LEFT);
        uint64_t calls = site ? pcntr_site_calls(site) : 0;
        struct pcntr_sighting *seen = element(&sightings, thread->id, sizeof *seen);
        if (seen) {
            bool is_same = is_inside == seen->is_inside && site == seen->site && calls == seen->calls;
            bool goes_on = is_same || (!is_inside && !seen->is_inside);
            *seen = (struct pcntr_sighting){
                site,       is_inside,      calls, goes_on ? seen->since_ns : now, is_same ? seen->changed_ns : now,
                seen->poll, seen->polled_ns};
        }
        uint64_t *site_ns = is_inside ? element(&site_times, site->id, sizeof *site_ns) : NULL;
        if (site_ns)
            *site_ns += elapsed;
        in_library = in_library || is_inside;
    }
    if (in_library) {
        library_ns += elapsed;
        phase_times[pcntr_current_phase] += elapsed;
    }
    return in_library;
}

bool pcntr_is_empty_poll(const struct pcntr_site *site, uint64_t calls)
{
    return site && pcntr_call_has(site->call, PCNTR_CALL_POLLS) && PCNTR_LOAD(site->last_found) < calls;
}

int pcntr_target_of(const struct pcntr_site *site)
{
    const struct pcntr_group *group = __atomic_load_n(&site->shard, __ATOMIC_RELAXED)->group;
    int rank = PCNTR_LOAD(site->target);
    return group && rank >= 0 && rank < group->size ? pcntr_group_pe(group, rank) : PCNTR_NO_PE;
}

static bool advances(const struct pcntr_site *site)
{
    uint32_t advancing = PCNTR_CALL_MEETS | PCNTR_CALL_FLAG | PCNTR_CALL_OPENS | PCNTR_CALL_CLOSES |
                         PCNTR_CALL_MESSAGES | PCNTR_CALL_REQUESTS | PCNTR_CALL_IO | PCNTR_CALL_ENDS;
    return pcntr_call_has(site->call, advancing) && !pcntr_call_has(site->call, PCNTR_CALL_POLLS);
}

static void look_at_poll(struct pcntr_site *site, uint64_t calls, uint64_t now)
{
    struct pcntr_sighting *seen = element(&sightings, site->thread->id, sizeof *seen);
    if (seen && calls != site->calls_looked_at && pcntr_is_empty_poll(site, calls)) {
        seen->poll = site;
        seen->polled_ns = now;
    }
    site->calls_looked_at = calls;
}

uint64_t pcntr_states_advance(uint64_t now)
{
    static uint64_t passages_before;
    uint64_t passages = 0;
    uint64_t changed_ns = 0;
    calls_seen = 0;
    PCNTR_EACH (site, pcntr_sites) {
        uint64_t calls = pcntr_site_calls(site);
        calls_seen += calls;
        passages += advances(site) ? 2 * calls : 0;
        if (pcntr_call_has(site->call, PCNTR_CALL_POLLS))
            look_at_poll(site, calls, now);
    }
    PCNTR_EACH_LIVE_THREAD (thread) {
        const struct pcntr_sighting *seen = pcntr_sighting_of(thread->id);
        passages -= seen && seen->is_inside && advances(seen->site);
        changed_ns = pcntr_max(changed_ns, seen ? seen->changed_ns : 0);
    }
    bool has_advanced = passages != passages_before;
    passages_before = passages;
    return has_advanced ? changed_ns : 0;
}

uint64_t pcntr_calls_seen(void)
{
    return calls_seen;
}

void pcntr_states_add_rows(struct pcntr_rows *rows, uint64_t now, uint64_t moved_ns)
{
    PCNTR_EACH_LIVE_THREAD (thread) {
        const struct pcntr_sighting *seen = element(&sightings, thread->id, sizeof *seen);
        if (seen)
            PCNTR_ADD_ROW(rows, calls, now, (uint64_t)pcntr_process.pe, thread->id,
                          seen->is_inside ? pcntr_word_cell(seen->site->call->name) : PCNTR_UNKNOWN,
                          seen->is_inside ? seen->site->id : PCNTR_UNKNOWN, seen->since_ns, moved_ns);
    }
}

const struct pcntr_sighting *pcntr_sighting_of(uint32_t thread)
{
    return element(&sightings, thread, sizeof(struct pcntr_sighting));
}

uint64_t pcntr_library_ns(void)
{
    return library_ns;
}

uint64_t pcntr_phase_library_ns(uint32_t phase)
{
    return phase_times[phase];
}

void pcntr_copy_site_times(struct pcntr_text *copy)
{
    pcntr_text_clear(copy);
    pcntr_text_bytes(copy, site_times.data, site_times.size);
    if (copy->failed)
        pcntr_warn_out_of_memory();
}

#include "fabric/target.h"

#include "fabric/queue.h"
#include "fabric/sources.h"

static struct pcntr_event_counter *counters;
static uint64_t ended;
static uint64_t highest;
static enum pcntr_completion_source source;
static bool leaves_out_reads;

/* Where the runtime has a counter of its own, ours count the same operations again. */
static bool counts(const struct pcntr_event_counter *counter)
{
    return !counter->is_own || !counter->domain->has_runtime_target || counter->forward;
}

static void read_target(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    (void)series;
    (void)take_peaks;
    uint64_t sum = ended;
    for (struct pcntr_event_counter *counter = counters; counter; counter = counter->next_target) {
        if (!counts(counter))
            continue;
        pcntr_counter_poll(counter);
        sum += pcntr_counter_done(counter);
    }
    pcntr_queue_sample_taken();
    highest += pcntr_ahead(sum, highest);
    sample->known = PCNTR_KNOWN_TARGET;
    sample->counters[PCNTR_TARGET] = highest;
}

static const char *why_uncounted(const struct pcntr_domain *domain)
{
    if (domain->provider.remote_is_mute)
        return "this provider leaves a remote-event counter at 0";
    if (!domain->may_enter)
        return "the runtime has no remote-event counter, and PCNTR_FABRIC=passive adds none";
    return "the runtime has no remote-event counter, and pcntr cannot add one on this provider";
}

void pcntr_target_review(void)
{
    const char *gap = NULL;
    PCNTR_EACH (domain, pcntr_domains)
        if (domain->has_rma && !domain->has_own_target && !domain->has_runtime_target)
            gap = why_uncounted(domain);
    for (const struct pcntr_event_counter *counter = counters; counter; counter = counter->next_target) {
        if (!counts(counter))
            continue;
        if (pcntr_sources_of_counter(counter) > source)
            source = pcntr_sources_of_counter(counter);
        leaves_out_reads = leaves_out_reads || (!counter->is_own && !(counter->events & FI_REMOTE_READ));
    }
    if (pcntr_target_series)
        pcntr_sources_note_target(source, leaves_out_reads, gap);
    else if (gap)
        pcntr_sources_note_target(PCNTR_FROM_NOWHERE, false, gap);
}

void pcntr_target_add(struct pcntr_event_counter *counter)
{
    static struct pcntr_series series = {.name = {PCNTR_PE, 0}, .layer = PCNTR_LAYER_FABRIC, .read = read_target};
    struct pcntr_domain *domain = counter->domain;
    bool works = domain->provider.takes_counters || (domain->has_rma_events && !domain->provider.remote_is_mute);
    if (!works || counter->events & ~PCNTR_REMOTE_EVENTS)
        return;
    if (!counter->is_target) {
        counter->is_target = true;
        counter->next_target = counters;
        counters = counter;
    }
    if (counter->is_own)
        domain->has_own_target = true;
    else
        domain->has_runtime_target = true;
    pcntr_target_series = &series;
    pcntr_series_start(&series);
    pcntr_target_review();
}

void pcntr_target_remove(struct pcntr_event_counter *counter)
{
    if (counts(counter))
        ended += pcntr_counter_done(counter);
    struct pcntr_event_counter **link = &counters;
    while (*link != counter)
        link = &(*link)->next_target;
    *link = counter->next_target;
}

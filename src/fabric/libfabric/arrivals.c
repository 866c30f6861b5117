#include "fabric/libfabric/arrivals.h"

#include "fabric/libfabric/queue.h"
#include "fabric/target.h"

static struct pcntr_target_part part;
static struct pcntr_domain *domains; /* the open ones */
static const char *closed_gap;       /* why a domain that is now closed had no counter */
static enum pcntr_completion_source source;
static bool leaves_out_reads;

static bool read_arrivals(uint64_t *count)
{
    static uint64_t highest;
    uint64_t sum = pcntr_closed_target_count;
    for (struct pcntr_event_counter *counter = pcntr_target_counters; counter; counter = counter->next_target) {
        if (!pcntr_counter_adds_to_target(counter))
            continue;
        pcntr_counter_poll(counter);
        sum += pcntr_counter_done(counter);
        if (pcntr_counter_source(counter) > source)
            pcntr_arrivals_review();
    }
    pcntr_queue_sample_taken();
    *count = highest += pcntr_ahead(sum, highest);
    /* A runtime may never read its counter, and a 0 then says nothing. */
    return source < PCNTR_FROM_MIRRORED_COUNTER || (source < PCNTR_FROM_NOWHERE && highest);
}

static const char *why_uncounted(const struct pcntr_domain *domain)
{
    if (!domain->has_rma || domain->has_own_target || domain->has_runtime_target)
        return NULL;
    if (domain->provider.remote_is_mute)
        return "this provider leaves a remote-event counter at 0";
    if (!domain->may_enter)
        return "the runtime has no remote-event counter, and PCNTR_FABRIC=passive adds none";
    if (!domain->provider.takes_counters)
        return "the runtime has no remote-event counter, and adding one is not known to be safe on this provider and "
               "version";
    return "the runtime has no remote-event counter, and pcntr cannot add one on this provider";
}

void pcntr_arrivals_domain_opened(struct pcntr_domain *domain)
{
    domain->next = domains;
    domains = domain;
}

void pcntr_arrivals_domain_closed(struct pcntr_domain *domain)
{
    if (why_uncounted(domain))
        closed_gap = why_uncounted(domain);
    struct pcntr_domain **link = &domains;
    while (*link != domain)
        link = &(*link)->next;
    *link = domain->next;
}

void pcntr_arrivals_review(void)
{
    part.gap = closed_gap;
    PCNTR_EACH (domain, domains)
        if (why_uncounted(domain))
            part.gap = why_uncounted(domain);
    for (const struct pcntr_event_counter *counter = pcntr_target_counters; counter; counter = counter->next_target) {
        if (!pcntr_counter_adds_to_target(counter))
            continue;
        source = pcntr_max(source, pcntr_counter_source(counter));
        leaves_out_reads = leaves_out_reads || (!counter->is_own && !(counter->events & FI_REMOTE_READ));
    }
    part.source = pcntr_completion_sources[source];
    if (leaves_out_reads && !part.source.reason)
        part.source.reason = "the runtime's own counter is used, and it is bound to remote writes alone";
    pcntr_target_update(&part);
}

void pcntr_arrivals_add(struct pcntr_event_counter *counter)
{
    struct pcntr_domain *domain = counter->domain;
    bool works = domain->provider.takes_counters || (domain->has_rma_events && !domain->provider.remote_is_mute);
    if (!works || counter->events & ~PCNTR_REMOTE_EVENTS)
        return;
    if (!counter->is_target) {
        counter->is_target = true;
        counter->next_target = pcntr_target_counters;
        pcntr_target_counters = counter;
    }
    if (counter->is_own)
        domain->has_own_target = true;
    else
        domain->has_runtime_target = true;
    part.read = read_arrivals;
    pcntr_arrivals_review();
}

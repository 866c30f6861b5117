#include "fabric/libfabric/binding.h"

#include "fabric/libfabric/arrivals.h"
#include "fabric/libfabric/completions.h"

static const uint64_t local_events[PCNTR_DIRECTIONS] = {FI_WRITE, FI_READ};
static const uint64_t remote_events[PCNTR_DIRECTIONS] = {FI_REMOTE_WRITE, FI_REMOTE_READ};

static void note_counter(struct pcntr_endpoint *endpoint, struct pcntr_event_counter *counter, uint64_t events)
{
    pcntr_lock();
    pcntr_counter_note_bound(counter, events);
    endpoint->counted_events |= events;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        if (events & local_events[direction]) {
            endpoint->counters[direction] = counter;
            if (endpoint->account)
                pcntr_completions_add_counter(endpoint->account, counter, direction);
        }
    }
    if (events & PCNTR_REMOTE_EVENTS && pcntr_endpoint_has_transfers(endpoint))
        pcntr_arrivals_add(counter);
    pcntr_unlock();
}

/* Binds reads to a counter of the tap's, to tell them from writes. The runtime's counter still shows both. */
static bool split_off_reads(struct pcntr_endpoint *endpoint, struct pcntr_event_counter *counter)
{
    if (!counter->reads && !counter->events) {
        struct pcntr_event_counter *reads = pcntr_counter_open(endpoint->domain);
        if (reads && reads->is_hooked)
            reads->forward = counter->fid;
        PCNTR_STORE(counter->reads, reads);
    }
    if (!counter->reads || pcntr_bind_directly(endpoint, &counter->reads->fid->fid, FI_READ) != 0)
        return false;
    note_counter(endpoint, counter->reads, FI_READ);
    return true;
}

/* The runtime may bind a counter after enabling, when the tap's already have those events. The tap's then pass them
 * on to it. Returns those events. */
static uint64_t pass_on_from_own(struct pcntr_endpoint *endpoint, struct pcntr_event_counter *counter, uint64_t events)
{
    uint64_t passed = 0;
    for (int index = 0; index < PCNTR_OWN_COUNTERS; index++) {
        struct pcntr_event_counter *own = endpoint->own[index];
        if (own && own->is_hooked && own->events & events && !own->forward) {
            PCNTR_STORE(own->forward, counter->fid);
            passed |= own->events;
        }
    }
    return passed;
}

int pcntr_bind_counter(struct pcntr_endpoint *endpoint, struct pcntr_event_counter *counter, uint64_t events)
{
    events &= ~pass_on_from_own(endpoint, counter, events);
    bool wants_split =
        events == PCNTR_LOCAL_EVENTS && endpoint->domain->may_enter && pcntr_endpoint_has_transfers(endpoint);
    if (wants_split && pcntr_provider_allows(&endpoint->domain->provider, PCNTR_SAFE_SPLIT_COUNTER) &&
        counter->may_split && split_off_reads(endpoint, counter))
        events = FI_WRITE;
    int result = pcntr_bind_directly(endpoint, &counter->fid->fid, events);
    if (result == 0 && events)
        note_counter(endpoint, counter, events);
    return result;
}

static struct pcntr_event_counter *bind_own(struct pcntr_endpoint *endpoint, uint64_t events)
{
    struct pcntr_event_counter *counter =
        endpoint->counted_events & events ? NULL : pcntr_counter_open(endpoint->domain);
    if (!counter)
        return NULL;
    if (pcntr_bind_directly(endpoint, &counter->fid->fid, events) != 0) {
        fi_close(&counter->fid->fid);
        return NULL;
    }
    int free_place = 0;
    while (endpoint->own[free_place])
        free_place++;
    endpoint->own[free_place] = counter;
    note_counter(endpoint, counter, events);
    return counter;
}

void pcntr_bind_own_counters(struct pcntr_endpoint *endpoint)
{
    const struct pcntr_domain *domain = endpoint->domain;
    bool is_readable = domain->may_split || (domain->is_polled && !domain->provider.hookable);
    if (!domain->may_enter || !pcntr_endpoint_has_transfers(endpoint) || domain->provider.remote_is_mute ||
        !pcntr_provider_allows(&domain->provider, PCNTR_SAFE_BIND_COUNTERS))
        return;
    /* A runtime that uses FI_SELECTIVE_COMPLETION needs counters, and may yet bind them after enabling. */
    if (pcntr_endpoint_issues(endpoint) && !endpoint->is_selective && is_readable &&
        !(endpoint->counted_events & PCNTR_LOCAL_EVENTS))
        for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
            bind_own(endpoint, local_events[direction]);

    if (!pcntr_endpoint_is_target(endpoint) || PCNTR_LOAD(domain->has_runtime_target))
        return;
    if (domain->may_split) {
        for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
            bind_own(endpoint, remote_events[direction]);
    } else if (is_readable) {
        bind_own(endpoint, PCNTR_REMOTE_EVENTS);
    } else if (endpoint->receive_queue && domain->provider.always_safe) {
        endpoint->follower = bind_own(endpoint, PCNTR_REMOTE_EVENTS);
    }
}

#include "fabric/libfabric/counter.h"

#include "base/memory.h"

#define COUNTER_OF(fid) PCNTR_RECORD_OF((fid)->ops, pcntr_event_counter, calls)

struct pcntr_event_counter *pcntr_target_counters;
uint64_t pcntr_closed_target_count;

uint64_t pcntr_counter_done(const struct pcntr_event_counter *counter)
{
    return pcntr_max(pcntr_sums_get(&counter->hooked, PCNTR_SUM_DONE), PCNTR_LOAD(counter->seen));
}

uint64_t pcntr_counter_failed(const struct pcntr_event_counter *counter)
{
    return pcntr_max(pcntr_sums_get(&counter->hooked, PCNTR_SUM_FAILED), PCNTR_LOAD(counter->seen_failed));
}

enum pcntr_completion_source pcntr_counter_source(const struct pcntr_event_counter *counter)
{
    if (counter->domain->is_polled)
        return PCNTR_FROM_POLLED_COUNTER;
    /* A read sets `seen` only if it gives more than the hook saw, which shows that the provider bypasses the hook. */
    if (counter->is_hooked && !PCNTR_LOAD(counter->seen))
        return PCNTR_FROM_HOOKED_COUNTER;
    if (counter->is_bypassed)
        return PCNTR_FROM_BYPASSED_COUNTER;
    if (counter->domain->may_enter && !counter->domain->may_read)
        return PCNTR_FROM_UNLISTED_COUNTER;
    return counter->is_own ? PCNTR_FROM_FOLLOWED_COUNTER : PCNTR_FROM_MIRRORED_COUNTER;
}

uint64_t pcntr_counter_share(struct pcntr_event_counter *counter, enum pcntr_direction direction)
{
    uint64_t ended = pcntr_counter_done(counter) + pcntr_counter_failed(counter);
    uint64_t others = pcntr_sums_get(&counter->account->sums, PCNTR_SUM_ISSUED + !direction);
    pcntr_raise(&counter->least[direction], pcntr_ahead(ended, others));
    return PCNTR_LOAD(counter->least[direction]);
}

/* Works out the bounds as soon as a value is seen, since operations issued later would weaken them. */
static void share_out(struct pcntr_event_counter *counter)
{
    if ((PCNTR_LOAD(counter->events) & PCNTR_LOCAL_EVENTS) != PCNTR_LOCAL_EVENTS || !PCNTR_LOAD(counter->account))
        return;
    pcntr_counter_share(counter, PCNTR_WRITE);
    pcntr_counter_share(counter, PCNTR_READ);
}

static void see(struct pcntr_event_counter *counter, uint64_t value)
{
    value += PCNTR_LOAD(counter->offset);
    if (counter->domain->provider.narrow_counters) {
        uint64_t seen = PCNTR_LOAD(counter->seen);
        value = seen + (uint64_t)(int64_t)(int32_t)(value - seen);
    }
    uint64_t expected = pcntr_sums_get(&counter->hooked, PCNTR_SUM_DONE);
    const struct pcntr_event_counter *reads = PCNTR_LOAD(counter->reads);
    if (reads && reads->is_hooked)
        value -= pcntr_min(value, pcntr_sums_get(&reads->hooked, PCNTR_SUM_DONE));
    if (value > expected)
        pcntr_raise(&counter->seen, value);
    share_out(counter);
}

static uint64_t read_and_see(struct pcntr_event_counter *counter)
{
    uint64_t value = PCNTR_INSIDE(counter->calls.real->read(counter->fid));
    see(counter, value);
    return value;
}

/* The tap's counter that took this one's reads, if its value must be added in when the runtime asks for this one's. */
static struct pcntr_event_counter *addend_of(const struct pcntr_event_counter *counter)
{
    return counter->is_hooked ? NULL : PCNTR_LOAD(counter->reads);
}

static uint64_t read_done(struct fid_cntr *fid)
{
    struct pcntr_event_counter *counter = COUNTER_OF(fid);
    struct pcntr_event_counter *addend = addend_of(counter);
    uint64_t value = read_and_see(counter);
    return addend ? value + read_and_see(addend) - PCNTR_LOAD(counter->addend_start) : value;
}

static uint64_t read_failed(struct fid_cntr *fid)
{
    struct pcntr_event_counter *counter = COUNTER_OF(fid);
    uint64_t value = PCNTR_INSIDE(counter->calls.real->readerr(fid));
    if (value && !counter->is_hooked && pcntr_raise(&counter->seen_failed, value))
        share_out(counter);
    struct pcntr_event_counter *addend = addend_of(counter);
    value += addend ? pcntr_counter_failed(addend) : 0;
    PCNTR_STORE(counter->failed_told, value);
    return value;
}

/* Does what sockets' own wait does where progress is manual: it polls, and fails while there is an error that the
 * runtime has not read. */
static int wait_for_sum(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
    const struct pcntr_event_counter *counter = COUNTER_OF(fid);
    uint64_t deadline = pcntr_clock(CLOCK_MONOTONIC) + (uint64_t)timeout * PCNTR_MILLISECOND;
    for (;;) {
        bool is_reached = read_done(fid) >= threshold;
        if (pcntr_counter_failed(counter) + pcntr_counter_failed(counter->reads) > PCNTR_LOAD(counter->failed_told))
            return -FI_EAVAIL;
        if (is_reached)
            return 0;
        if (timeout >= 0 && pcntr_clock(CLOCK_MONOTONIC) >= deadline)
            return -FI_ETIMEDOUT;
    }
}

static int wait_for(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
    struct pcntr_event_counter *counter = COUNTER_OF(fid);
    if (addend_of(counter))
        return wait_for_sum(fid, threshold, timeout);
    int result = PCNTR_INSIDE(counter->calls.real->wait(fid, threshold, timeout));
    if (result == 0)
        see(counter, threshold);
    return result;
}

static int set_done(struct fid_cntr *fid, uint64_t value)
{
    struct pcntr_event_counter *counter = COUNTER_OF(fid);
    if (counter->domain->may_read && !counter->is_hooked)
        read_done(fid);
    /* No sample may take the new value with the old offset. */
    pcntr_domain_unsettle(counter->domain, 1);
    int result = counter->calls.real->set(fid, value);
    if (result == 0) {
        uint64_t reads = counter->reads ? pcntr_counter_done(counter->reads) : 0;
        PCNTR_STORE(counter->addend_start, reads);
        PCNTR_STORE(counter->offset, pcntr_counter_done(counter) + (counter->is_hooked ? reads : 0) - value);
    }
    pcntr_domain_unsettle(counter->domain, -1);
    return result;
}

PCNTR_INLINE int pass_on(const struct pcntr_event_counter *counter, struct fid_cntr *fid, uint64_t amount)
{
    if (!counter->is_own)
        return counter->calls.real->add(fid, amount);
    struct fid_cntr *forward = PCNTR_LOAD(counter->forward);
    return forward ? COUNTER_OF(forward)->calls.real->add(forward, amount) : 0;
}

/* Out of line, so that add_done has no registers to save. */
static __attribute__((noinline)) int add_as_guest(struct fid_cntr *fid, uint64_t amount)
{
    pcntr_sums_add_as_guest(&COUNTER_OF(fid)->hooked, PCNTR_SUM_DONE, amount);
    return pass_on(COUNTER_OF(fid), fid, amount);
}

/* Counts first, so that the runtime never knows of a completion that the tap does not. */
static int add_done(struct fid_cntr *fid, uint64_t amount)
{
    struct pcntr_event_counter *counter = COUNTER_OF(fid);
    if (PCNTR_UNLIKELY(!pcntr_sums_is_mine(&counter->hooked)))
        return add_as_guest(fid, amount);
    pcntr_add(&counter->hooked.owners[PCNTR_SUM_DONE], amount);
    return pass_on(counter, fid, amount);
}

static int add_failed(struct fid_cntr *fid, uint64_t amount)
{
    struct pcntr_event_counter *counter = COUNTER_OF(fid);
    pcntr_sums_add(&counter->hooked, PCNTR_SUM_FAILED, amount);
    struct fid_cntr *forward = PCNTR_LOAD(counter->forward);
    return forward ? COUNTER_OF(forward)->calls.real->adderr(forward, amount)
                   : counter->calls.real->adderr(fid, amount);
}

void pcntr_counter_look(struct pcntr_event_counter *counter)
{
    read_and_see(counter);
}

void pcntr_counter_poll(struct pcntr_event_counter *counter)
{
    const struct pcntr_domain *domain = counter->domain;
    if (domain->is_polled && !counter->is_closed && !domain->unsettled && !PCNTR_LOAD(pcntr_fabric_exiting))
        pcntr_counter_look(counter);
}

void pcntr_counter_note_bound(struct pcntr_event_counter *counter, uint64_t events)
{
    if (!counter->events && events && !counter->is_own)
        PCNTR_STORE(counter->domain->unbound_counters, counter->domain->unbound_counters - 1);
    PCNTR_STORE(counter->events, counter->events | events);
}

/* Lock held. A counter that belongs to an account is freed with it, since the account still needs its last value. */
static void retire(struct pcntr_event_counter *counter)
{
    counter->is_closed = true;
    if (!counter->events && !counter->is_own)
        PCNTR_STORE(counter->domain->unbound_counters, counter->domain->unbound_counters - 1);
    if (counter->is_target) {
        pcntr_closed_target_count += pcntr_counter_adds_to_target(counter) ? pcntr_counter_done(counter) : 0;
        struct pcntr_event_counter **link = &pcntr_target_counters;
        while (*link != counter)
            link = &(*link)->next_target;
        *link = counter->next_target;
    }
    if (counter->account)
        pcntr_account_release(counter->account);
    else
        pcntr_free(counter);
}

static int close_counter(struct fid *fid)
{
    struct pcntr_event_counter *counter = PCNTR_RECORD_OF(fid->ops, pcntr_event_counter, base);
    struct pcntr_domain *domain = counter->domain;
    struct pcntr_event_counter *reads = counter->reads;
    pcntr_domain_unsettle(domain, 1);
    if (domain->may_read && !counter->is_hooked && counter->events)
        pcntr_counter_look(counter);
    int result = PCNTR_INSIDE(counter->base.real->close(fid));
    pcntr_lock();
    domain->unsettled--;
    if (result == 0) {
        counter->reads = NULL;
        retire(counter);
    }
    pcntr_unlock();
    if (result == 0 && reads)
        fi_close(&reads->fid->fid);
    return result;
}

static int open_extension(struct fid *fid, const char *name, uint64_t flags, void **calls, void *context)
{
    struct pcntr_event_counter *counter = PCNTR_RECORD_OF(fid->ops, pcntr_event_counter, base);
    int result = PCNTR_INSIDE(counter->base.real->ops_open(fid, name, flags, calls, context));
    if (result == 0)
        PCNTR_STORE(counter->is_bypassed, true);
    return result;
}

struct pcntr_event_counter *pcntr_counter_of(struct fid *fid)
{
    bool is_tapped = fid && fid->fclass == FI_CLASS_CNTR && fid->ops->close == close_counter;
    return is_tapped ? PCNTR_RECORD_OF(fid->ops, pcntr_event_counter, base) : NULL;
}

static struct pcntr_event_counter *wrap(struct pcntr_domain *domain, struct fid_cntr *fid, bool is_own)
{
    struct pcntr_event_counter *counter = pcntr_fabric_allocate(sizeof *counter);
    if (!counter || !PCNTR_COPY_TABLE(counter->base, fid->fid.ops, ops_open) ||
        !PCNTR_COPY_TABLE(counter->calls, fid->ops, wait)) {
        pcntr_free(counter);
        return NULL;
    }
    counter->fid = fid;
    counter->domain = domain;
    counter->is_own = is_own;
    counter->is_hooked = domain->provider.hookable;
    PCNTR_WRAP(counter->base, close, close_counter);
    PCNTR_WRAP(counter->base, ops_open, open_extension);
    PCNTR_WRAP(counter->calls, read, read_done);
    PCNTR_WRAP(counter->calls, readerr, read_failed);
    PCNTR_WRAP(counter->calls, wait, wait_for);
    PCNTR_WRAP(counter->calls, set, set_done);
    if (counter->is_hooked)
        PCNTR_WRAP(counter->calls, add, add_done);
    if (domain->provider.adds_errors)
        PCNTR_WRAP(counter->calls, adderr, add_failed);
    fid->fid.ops = &counter->base.ops;
    fid->ops = &counter->calls.ops;
    return counter;
}

void pcntr_counter_tap(struct pcntr_domain *domain, struct fid_cntr *fid, enum fi_wait_obj wait_object)
{
    struct pcntr_event_counter *counter = wrap(domain, fid, false);
    if (!counter)
        return;
    /* A runtime that waits on the counter's file descriptor or wait set would miss the reads. */
    bool is_only_called = wait_object == FI_WAIT_NONE || wait_object == FI_WAIT_UNSPEC;
    counter->may_split = domain->may_split || (domain->may_sum && is_only_called);
    if (domain->may_enter && !domain->may_read) {
        pcntr_provider_allows(&domain->provider, PCNTR_SAFE_READ_COUNTERS);
        pcntr_provider_allows(&domain->provider,
                              domain->progresses_by_itself ? PCNTR_SAFE_POLL_COUNTERS : PCNTR_SAFE_HOOK_COUNTERS);
    }
    pcntr_lock();
    PCNTR_STORE(domain->unbound_counters, domain->unbound_counters + 1);
    pcntr_unlock();
}

struct pcntr_event_counter *pcntr_counter_open(struct pcntr_domain *domain)
{
    struct fi_cntr_attr attributes = {.events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_NONE};
    struct fid_cntr *fid;
    if (!domain->calls.ops.cntr_open ||
        PCNTR_INSIDE(domain->calls.real->cntr_open(domain->fid, &attributes, &fid, NULL)))
        return NULL;
    struct pcntr_event_counter *counter = wrap(domain, fid, true);
    if (!counter)
        fi_close(&fid->fid);
    return counter;
}

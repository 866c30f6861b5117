#include "fabric/endpoint.h"

#include "fabric/target.h"

#define ENDPOINT_OF(fid) PCNTR_RECORD_OF((fid)->ops, pcntr_endpoint, base)

static const uint64_t local_events[PCNTR_DIRECTIONS] = {FI_WRITE, FI_READ};
static const uint64_t remote_events[PCNTR_DIRECTIONS] = {FI_REMOTE_WRITE, FI_REMOTE_READ};

/* Capabilities that name no direction allow all. */
static bool allows(const struct pcntr_endpoint *endpoint, uint64_t events)
{
    uint64_t directions = endpoint->capabilities & (PCNTR_LOCAL_EVENTS | PCNTR_REMOTE_EVENTS);
    return !directions || directions & events;
}

static bool issues(const struct pcntr_endpoint *endpoint)
{
    size_t kind = endpoint->fid->fid.fclass;
    return (kind == FI_CLASS_EP || kind == FI_CLASS_TX_CTX) && allows(endpoint, PCNTR_LOCAL_EVENTS);
}

static bool is_a_target(const struct pcntr_endpoint *endpoint)
{
    size_t kind = endpoint->fid->fid.fclass;
    return (kind == FI_CLASS_EP || kind == FI_CLASS_RX_CTX) && allows(endpoint, PCNTR_REMOTE_EVENTS);
}

static int really_bind(struct pcntr_endpoint *endpoint, struct fid *bound, uint64_t flags)
{
    return PCNTR_INSIDE(endpoint->base.real->bind(&endpoint->fid->fid, bound, flags));
}

static void note_counter(struct pcntr_endpoint *endpoint, struct pcntr_event_counter *counter, uint64_t events)
{
    pcntr_lock();
    pcntr_counter_note_bound(counter, events);
    endpoint->counted_events |= events;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        if (events & local_events[direction]) {
            endpoint->route.counters[direction] = counter;
            if (endpoint->account)
                pcntr_account_add_counter(endpoint->account, counter, direction);
        }
    }
    if (events & PCNTR_REMOTE_EVENTS)
        pcntr_target_add(counter);
    pcntr_unlock();
}

/* Reading a counter makes progress on its endpoints, which one that is not enabled yet may not survive. */
static void set_unsettled(struct pcntr_endpoint *endpoint, bool unsettled)
{
    if (endpoint->is_unsettled != unsettled)
        pcntr_domain_unsettle(endpoint->domain, unsettled ? 1 : -1);
    endpoint->is_unsettled = unsettled;
}

/* Gives the reads to a counter of ours, to tell the two directions apart. The runtime still finds them in its own. */
static bool split_off_reads(struct pcntr_endpoint *endpoint, struct pcntr_event_counter *counter)
{
    if (!counter->reads && !counter->events) {
        struct pcntr_event_counter *reads = pcntr_counter_open(endpoint->domain);
        if (reads && reads->is_hooked)
            reads->forward = counter->fid;
        PCNTR_STORE(counter->reads, reads);
    }
    if (!counter->reads || really_bind(endpoint, &counter->reads->fid->fid, FI_READ) != 0)
        return false;
    note_counter(endpoint, counter->reads, FI_READ);
    return true;
}

/* A counter that comes after enabling can find ours in its place. Returns the events that ours now pass on to it. */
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

static int bind_counter(struct pcntr_endpoint *endpoint, struct pcntr_event_counter *counter, uint64_t events)
{
    events &= ~pass_on_from_own(endpoint, counter, events);
    if (events == PCNTR_LOCAL_EVENTS && counter->may_split && split_off_reads(endpoint, counter))
        events = FI_WRITE;
    int result = really_bind(endpoint, &counter->fid->fid, events);
    if (result == 0 && events)
        note_counter(endpoint, counter, events);
    return result;
}

static void note_operation_flags(struct pcntr_endpoint *endpoint, uint64_t flags)
{
    endpoint->operation_flags = flags;
    endpoint->is_silent = endpoint->is_selective && !(flags & FI_COMPLETION);
}

static int bind_to(struct fid *fid, struct fid *bound, uint64_t flags)
{
    struct pcntr_endpoint *endpoint = ENDPOINT_OF(fid);
    if (fid != &endpoint->fid->fid || pcntr_domain_calls_itself(endpoint->domain, PCNTR_CALLER()))
        return endpoint->base.real->bind(fid, bound, flags);
    struct pcntr_event_counter *counter = pcntr_counter_of(bound);
    if (counter && fid->fclass != FI_CLASS_SEP) {
        set_unsettled(endpoint, true);
        int result = bind_counter(endpoint, counter, flags);
        set_unsettled(endpoint, !endpoint->is_enabled);
        return result;
    }
    int result = really_bind(endpoint, bound, flags);
    if (result == 0 && bound->fclass == FI_CLASS_CNTR)
        endpoint->counted_events |= flags;
    struct pcntr_queue *queue = result == 0 ? pcntr_queue_of(bound) : NULL;
    if (queue && flags & FI_RECV)
        endpoint->receive_queue = queue;
    if (queue && flags & FI_TRANSMIT) {
        endpoint->route.queue = queue;
        endpoint->is_selective = flags & FI_SELECTIVE_COMPLETION;
        note_operation_flags(endpoint, endpoint->operation_flags);
    }
    return result;
}

static struct pcntr_event_counter *bind_own(struct pcntr_endpoint *endpoint, uint64_t events)
{
    struct pcntr_event_counter *counter =
        endpoint->counted_events & events ? NULL : pcntr_counter_open(endpoint->domain);
    if (!counter)
        return NULL;
    if (really_bind(endpoint, &counter->fid->fid, events) != 0) {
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

static void bind_own_counters(struct pcntr_endpoint *endpoint)
{
    const struct pcntr_domain *domain = endpoint->domain;
    bool is_readable = domain->may_split || (domain->is_polled && !domain->provider.hookable);
    if (!domain->may_enter || !domain->provider.takes_counters || (domain->provider.hookable && !domain->may_split))
        return;
    /* A runtime that asks for entries selectively has counters of its own to bind, if need be after enabling. */
    if (issues(endpoint) && !endpoint->is_selective && is_readable && !(endpoint->counted_events & PCNTR_LOCAL_EVENTS))
        for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
            bind_own(endpoint, local_events[direction]);

    if (!is_a_target(endpoint) || PCNTR_LOAD(domain->has_runtime_target))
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

/* Lock held. */
static void open_account(struct pcntr_endpoint *endpoint)
{
    if (!endpoint->account)
        endpoint->account = pcntr_account_join(endpoint->route);
    endpoint->domain->has_rma = true;
    pcntr_target_review();
}

void pcntr_endpoint_first_use(struct pcntr_endpoint *endpoint)
{
    static struct pcntr_sums lost;
    pcntr_lock();
    if (!endpoint->sums) {
        open_account(endpoint);
        if (endpoint->account)
            pcntr_account_in_use(endpoint->account);
        PCNTR_STORE(endpoint->sums, endpoint->account ? &endpoint->account->sums : &lost);
        /* Connecting enables an endpoint too. */
        endpoint->domain->unsettled -= endpoint->is_unsettled;
        endpoint->is_unsettled = false;
        endpoint->is_enabled = true;
    }
    pcntr_unlock();
}

static int enable(struct pcntr_endpoint *endpoint, void *argument)
{
    bool is_first = !endpoint->is_enabled;
    set_unsettled(endpoint, true);
    if (is_first)
        bind_own_counters(endpoint);
    int result = PCNTR_INSIDE(endpoint->base.real->control(&endpoint->fid->fid, FI_ENABLE, argument));
    endpoint->is_enabled = endpoint->is_enabled || result == 0;
    set_unsettled(endpoint, !endpoint->is_enabled);
    if (result != 0)
        return result;
    pcntr_transfers_tap(endpoint);
    if (is_first && endpoint->follower)
        pcntr_queue_follow(endpoint->receive_queue, endpoint->follower);
    pcntr_lock();
    if (issues(endpoint))
        open_account(endpoint);
    if (endpoint->account && !endpoint->account->maker)
        pcntr_account_in_use(endpoint->account);
    pcntr_unlock();
    return 0;
}

static int control(struct fid *fid, int command, void *argument)
{
    struct pcntr_endpoint *endpoint = ENDPOINT_OF(fid);
    bool is_the_runtimes = fid == &endpoint->fid->fid && pcntr_fabric_depth == 0 && fid->fclass != FI_CLASS_SEP;
    if (is_the_runtimes && command == FI_ENABLE)
        return enable(endpoint, argument);
    int result = PCNTR_INSIDE(endpoint->base.real->control(fid, command, argument));
    if (is_the_runtimes && result == 0 && command == FI_SETOPSFLAG && *(const uint64_t *)argument & FI_TRANSMIT)
        note_operation_flags(endpoint, *(const uint64_t *)argument);
    return result;
}

static int close_endpoint(struct fid *fid)
{
    struct pcntr_endpoint *endpoint = ENDPOINT_OF(fid);
    /* An alias is a copy of the endpoint, tables and all. */
    if (fid != &endpoint->fid->fid)
        return endpoint->base.real->close(fid);
    set_unsettled(endpoint, true);
    if (endpoint->follower)
        pcntr_queue_unfollow(endpoint->receive_queue, endpoint->follower);
    int result = PCNTR_INSIDE(endpoint->base.real->close(fid));
    set_unsettled(endpoint, false);
    if (result != 0)
        return result;
    for (int index = 0; index < PCNTR_OWN_COUNTERS && endpoint->own[index]; index++)
        fi_close(&endpoint->own[index]->fid->fid);
    pcntr_lock();
    if (endpoint->account)
        pcntr_account_leave(endpoint->account);
    pcntr_unlock();
    free(endpoint);
    return 0;
}

static int open_sender(struct fid_ep *fid, int index, struct fi_tx_attr *attributes, struct fid_ep **made,
                       void *context)
{
    const struct pcntr_endpoint *parent = PCNTR_RECORD_OF(fid->ops, pcntr_endpoint, calls);
    int result = PCNTR_INSIDE(parent->calls.real->tx_ctx(fid, index, attributes, made, context));
    if (result == 0 && pcntr_fabric_depth == 0)
        pcntr_endpoint_tap(parent->domain, *made, parent->capabilities,
                           attributes ? attributes->op_flags : parent->operation_flags);
    return result;
}

static int open_receiver(struct fid_ep *fid, int index, struct fi_rx_attr *attributes, struct fid_ep **made,
                         void *context)
{
    const struct pcntr_endpoint *parent = PCNTR_RECORD_OF(fid->ops, pcntr_endpoint, calls);
    int result = PCNTR_INSIDE(parent->calls.real->rx_ctx(fid, index, attributes, made, context));
    if (result == 0 && pcntr_fabric_depth == 0)
        pcntr_endpoint_tap(parent->domain, *made, parent->capabilities, 0);
    return result;
}

void pcntr_endpoint_tap(struct pcntr_domain *domain, struct fid_ep *fid, uint64_t capabilities,
                        uint64_t operation_flags)
{
    if (capabilities && !(capabilities & (FI_RMA | FI_ATOMIC)))
        return;
    struct pcntr_endpoint *endpoint = pcntr_fabric_allocate(sizeof *endpoint);
    if (!endpoint || !PCNTR_COPY_TABLE(endpoint->base, fid->fid.ops, ops_open)) {
        free(endpoint);
        return;
    }
    endpoint->fid = fid;
    endpoint->domain = domain;
    endpoint->capabilities = capabilities;
    endpoint->operation_flags = operation_flags;
    PCNTR_WRAP(endpoint->base, close, close_endpoint);
    PCNTR_WRAP(endpoint->base, bind, bind_to);
    PCNTR_WRAP(endpoint->base, control, control);
    fid->fid.ops = &endpoint->base.ops;
    if (fid->fid.fclass != FI_CLASS_SEP) {
        pcntr_transfers_tap(endpoint);
    } else if (PCNTR_COPY_TABLE(endpoint->calls, fid->ops, rx_ctx)) {
        PCNTR_WRAP(endpoint->calls, tx_ctx, open_sender);
        PCNTR_WRAP(endpoint->calls, rx_ctx, open_receiver);
        fid->ops = &endpoint->calls.ops;
    }
}

#include "fabric/ucx/routes.h"

#include "base/memory.h"

/* The first is prime, so that endpoints which take turns are not always caught at the same one. */
enum { LOOK_UPS_PER_VOTE = 257, VOTES_OF_A_FAVOURITE = 6 };

PCNTR_THREAD_LOCAL struct pcntr_ucx_thread pcntr_ucx_self = {.visible = PCNTR_UCX_EMPTY_VIEW,
                                                             .own = PCNTR_UCX_EMPTY_VIEW};

/* Where a route leads once its object is gone. A callback can replace an endpoint while a call on it is under way. */
static struct pcntr_ucx_share nowhere = {.epoch = 1, .first_epoch = 1};

static pthread_key_t exit_key;
static bool has_exit_key;

static bool is_a_threads(const struct pcntr_ucx_route *route)
{
    return route != &route->handle->route;
}

static void lead_to(struct pcntr_ucx_route *route, struct pcntr_ucx_share *share)
{
    PCNTR_STORE(route->favour.armed_for, PCNTR_UCX_UNARMED);
    PCNTR_STORE(route->armed_for[0], PCNTR_UCX_UNARMED);
    PCNTR_STORE(route->armed_for[1], PCNTR_UCX_UNARMED);
    route->epoch = route->writes = route->writes_before_epoch = route->claimed = 0;
    PCNTR_STORE(route->share, share);
}

static void add_unclaimed(struct pcntr_ucx_route *route, uint64_t writes)
{
    if (route->epoch != route->share->epoch)
        pcntr_ucx_route_catch_up(route, route->share->epoch);
    route->writes += writes;
    route->share->other_writes += writes;
}

/* The lock and the worker are held. */
static void drop_favourite(struct pcntr_ucx_share *share)
{
    struct pcntr_ucx_route *route = (struct pcntr_ucx_route *)share->favourite;
    PCNTR_STORE(route->favour.armed_for, PCNTR_UCX_UNARMED);
    uint64_t writes = pcntr_ucx_favour_claim(&route->favour);
    if (writes && route->epoch >= share->first_epoch)
        add_unclaimed(route, writes);
    pcntr_sums_detach(&share->worker->account.sums, &route->favour.transfers);
    pcntr_ucx_favour_restart(&route->favour);
    PCNTR_STORE(share->favourite, NULL);
}

/* For a thread's route. The handle's own takes over the writes that await a flush. */
static void cut(struct pcntr_ucx_route *route)
{
    struct pcntr_ucx_share *share = route->share;
    struct pcntr_ucx_worker *worker = share->worker;
    struct pcntr_ucx_route *first = &route->handle->route;
    pcntr_ucx_worker_hold(worker);
    if (share->favourite == &route->favour)
        drop_favourite(share);
    uint64_t writes = pcntr_ucx_route_claim(route);
    share->claimed += writes;
    add_unclaimed(first, writes);

    struct pcntr_ucx_route *before = first;
    while (before->next != route)
        before = before->next;
    before->next = route->next;
    lead_to(route, &nowhere);
    if (--share->routes == 0)
        pcntr_ucx_share_close(share);
    pcntr_ucx_worker_release(worker);
}

static void thread_exits(void *unused)
{
    (void)unused;
    struct pcntr_ucx_table *table = pcntr_ucx_self.own.table;
    pcntr_ucx_self.visible = pcntr_ucx_self.own = (struct pcntr_ucx_view)PCNTR_UCX_EMPTY_VIEW;
    pcntr_lock();
    for (size_t at = 0; at <= table->mask; at++) {
        struct pcntr_ucx_route *route = table->cells[at];
        if (!is_a_threads(route))
            continue;
        if (route->share != &nowhere)
            cut(route);
        pcntr_free(route);
    }
    pcntr_unlock();
    pcntr_ucx_table_free(table);
}

static struct pcntr_ucx_route *make_threads_route(struct pcntr_ucx_handle *handle)
{
    struct pcntr_ucx_route *route = pcntr_fabric_allocate(sizeof *route);
    if (!route)
        return NULL;
    route->address = handle->route.address;
    route->handle = handle;
    lead_to(route, &nowhere);
    if (pcntr_ucx_table_put(&pcntr_ucx_self.own.table, route))
        return route;
    pcntr_free(route);
    return NULL;
}

static bool join_share(struct pcntr_ucx_route *route)
{
    struct pcntr_ucx_handle *handle = route->handle;
    pcntr_ucx_worker_hold(handle->worker);
    struct pcntr_ucx_share *share = pcntr_ucx_share_open(handle->worker);
    if (share) {
        lead_to(route, share);
        share->routes++;
        route->next = handle->route.next;
        handle->route.next = route;
    }
    pcntr_ucx_worker_release(handle->worker);
    return share;
}

/* `stale` is what the thread's table has for the address. Lock held. */
static struct pcntr_ucx_route *add_route(struct pcntr_ucx_handle *handle, struct pcntr_ucx_route *stale)
{
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, thread_exits) == 0;
    if (has_exit_key)
        pthread_setspecific(exit_key, &exit_key);
    if (handle->worker->is_shared) {
        struct pcntr_ucx_route *route = is_a_threads(stale) ? stale : make_threads_route(handle);
        return route && join_share(route) ? route : NULL;
    }
    if (!pcntr_ucx_table_put(&pcntr_ucx_self.own.table, &handle->route))
        return NULL;
    if (is_a_threads(stale))
        pcntr_free(stale);
    return &handle->route;
}

static void favour(struct pcntr_ucx_route *route)
{
    struct pcntr_ucx_share *share = route->share;
    pcntr_lock();
    pcntr_ucx_worker_hold(share->worker);
    if (share->favourite)
        drop_favourite(share);
    pcntr_sums_attach(&share->worker->account.sums, &route->favour.transfers);
    share->favourite = &route->favour;
    pcntr_ucx_worker_release(share->worker);
    pcntr_unlock();
}

/* A favourite that only some calls go to would cost them mispredicted branches. */
static void vote_for(struct pcntr_ucx_route *route)
{
    struct pcntr_ucx_thread *self = &pcntr_ucx_self;
    const struct pcntr_ucx_share *share = route->share;
    self->countdown = LOOK_UPS_PER_VOTE - 1;
    self->votes = route == self->candidate ? self->votes + 1 : 1;
    self->candidate = route;
    self->own.favourite = &pcntr_ucx_no_handle.route;
    if (self->votes >= VOTES_OF_A_FAVOURITE && share->worker->takes_callbacks &&
        route->epoch >= PCNTR_LOAD(share->first_epoch)) {
        if (share->favourite != &route->favour)
            favour(route);
        PCNTR_STORE(route->favour.armed_for, (uintptr_t)route->address);
        self->own.favourite = route;
    }
    pcntr_ucx_set_outer(self->outer);
}

struct pcntr_ucx_route *pcntr_ucx_route_of(const void *address, enum pcntr_ucx_kind kind)
{
    struct pcntr_ucx_handle *handle = pcntr_ucx_handle_of(address);
    const struct pcntr_ucx_worker *worker = handle->worker;
    if (!worker || (!worker->has_account && kind != PCNTR_UCX_SEND))
        return NULL;
    struct pcntr_ucx_route *route = pcntr_ucx_table_get(pcntr_ucx_self.own.table, address);
    if (!route->address || route->share == &nowhere || is_a_threads(route) != worker->is_shared) {
        pcntr_lock();
        if (!(route = add_route(handle, route)))
            pcntr_provenance_missed("pcntr ran out of memory");
        pcntr_unlock();
        pcntr_ucx_self.own.favourite = &pcntr_ucx_no_handle.route;
        pcntr_ucx_set_outer(pcntr_ucx_self.outer);
    }
    if (route && kind != PCNTR_UCX_SEND)
        pcntr_ucx_route_arm(route, kind);
    if (route && pcntr_ucx_is_transfer(kind) && pcntr_ucx_self.countdown < 0)
        vote_for(route);
    return route;
}

void pcntr_ucx_route_arm(struct pcntr_ucx_route *route, enum pcntr_ucx_kind kind)
{
    if (route->share->worker->takes_callbacks)
        PCNTR_STORE(route->armed_for[kind == PCNTR_UCX_SEND], (uintptr_t)route->address);
}

void pcntr_ucx_routes_reset(struct pcntr_ucx_handle *handle, struct pcntr_ucx_worker *worker)
{
    while (handle->route.next)
        cut(handle->route.next);
    struct pcntr_ucx_worker *former = handle->worker;
    if (former && former->share.favourite == &handle->route.favour) {
        pcntr_ucx_worker_hold(former);
        drop_favourite(&former->share);
        pcntr_ucx_worker_release(former);
    }
    lead_to(&handle->route, worker ? &worker->share : &nowhere);
    handle->worker = worker;
}

void pcntr_ucx_routes_forget(const struct pcntr_ucx_worker *worker)
{
    for (size_t at = 0; at <= pcntr_ucx_handles->mask; at++) {
        struct pcntr_ucx_handle *handle = pcntr_ucx_handles->cells[at]->handle;
        if (handle->worker == worker)
            pcntr_ucx_routes_reset(handle, NULL);
    }
}

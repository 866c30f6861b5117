/* Each thread has a table of the routes that it has used, so that one look-up leads to counts which it may add to with
 * plain stores, whether or not the worker is shared. */
#ifndef PCNTR_UCX_ROUTES_H
#define PCNTR_UCX_ROUTES_H

#include "fabric/ucx/handles.h"

/* What the wrappers look at. */
struct pcntr_ucx_view {
    struct pcntr_ucx_route *favourite;
    struct pcntr_ucx_table *table;
};

struct pcntr_ucx_thread {
    struct pcntr_ucx_view visible; /* `own`, or an empty one while `outer` is set */
    struct pcntr_ucx_view own;
    int64_t countdown; /* look-ups until the slow path chooses the favourite again */
    const struct pcntr_ucx_route *candidate;
    unsigned votes; /* how often in a row the slow path has seen it */
    /* UCX builds its older forms on the newer ones, and may call those through the tap. While the thread is on its way
     * from one to the other, this holds the operation's key. Only the slow path looks at it. */
    uintptr_t outer;
};

extern PCNTR_THREAD_LOCAL struct pcntr_ucx_thread pcntr_ucx_self;

#define PCNTR_UCX_EMPTY_VIEW                                                                                           \
    {                                                                                                                  \
        &pcntr_ucx_no_handle.route, &pcntr_ucx_empty_table                                                             \
    }

PCNTR_INLINE void pcntr_ucx_set_outer(uintptr_t key)
{
    pcntr_ucx_self.outer = key;
    pcntr_ucx_self.visible = key ? (struct pcntr_ucx_view)PCNTR_UCX_EMPTY_VIEW : pcntr_ucx_self.own;
}

PCNTR_INLINE bool pcntr_ucx_is_transfer(enum pcntr_ucx_kind kind)
{
    return kind == PCNTR_UCX_WRITE || kind == PCNTR_UCX_READ;
}

/* These two return whether the thread has such a route for the operation, and then set `route`. */
PCNTR_INLINE bool pcntr_ucx_find_favourite(const void *address, enum pcntr_ucx_kind kind,
                                           struct pcntr_ucx_route **route)
{
    *route = pcntr_ucx_self.visible.favourite;
    return pcntr_ucx_is_transfer(kind) && !pcntr_differs(&(*route)->favour.armed_for, (uintptr_t)address);
}

PCNTR_INLINE bool pcntr_ucx_find_armed(const void *address, enum pcntr_ucx_kind kind, struct pcntr_ucx_route **route)
{
    if (pcntr_ucx_is_transfer(kind) && PCNTR_UNLIKELY(--pcntr_ucx_self.countdown < 0))
        return false;
    const struct pcntr_ucx_table *table = pcntr_ucx_self.visible.table;
    for (size_t at = pcntr_ucx_home(table, address);; at = (at + 1) & table->mask) {
        *route = table->cells[at];
        if (PCNTR_LIKELY(!pcntr_differs(&(*route)->armed_for[kind == PCNTR_UCX_SEND], (uintptr_t)address)))
            return true;
        if (!(*route)->address)
            return false;
    }
}

/* The slow way, which makes the route if need be. NULL if such an operation is not counted there. */
struct pcntr_ucx_route *pcntr_ucx_route_of(const void *address, enum pcntr_ucx_kind kind);

/* Does nothing on a version of UCX that is only watched. */
void pcntr_ucx_route_arm(struct pcntr_ucx_route *route, enum pcntr_ucx_kind kind);

PCNTR_INLINE void pcntr_ucx_route_catch_up(struct pcntr_ucx_route *route, uint64_t epoch)
{
    PCNTR_STORE(route->writes_before_epoch, route->writes);
    PCNTR_STORE(route->epoch, epoch);
}

/* Claims the route's writes, but for those of its favour, and returns how many no flush had claimed. A shared worker is
 * held. */
PCNTR_INLINE uint64_t pcntr_ucx_route_claim(struct pcntr_ucx_route *route)
{
    if (PCNTR_LOAD(route->epoch) != route->share->epoch)
        return 0;
    uint64_t writes = PCNTR_LOAD(route->writes);
    uint64_t unclaimed = writes - pcntr_max(route->claimed, PCNTR_LOAD(route->writes_before_epoch));
    route->claimed = writes;
    return unclaimed;
}

/* The handle is now of an object of that worker, or with NULL of one that is not tapped. Lock held, as for the next. */
void pcntr_ucx_routes_reset(struct pcntr_ucx_handle *handle, struct pcntr_ucx_worker *worker);

/* Resets all the handles of a worker that has been destroyed. */
void pcntr_ucx_routes_forget(const struct pcntr_ucx_worker *worker);

#endif

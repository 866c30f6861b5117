/* An account is one series of the fabric layer: the endpoints whose completions arrive in the same place. Everything
 * here needs the lock. */
#ifndef PCNTR_FABRIC_ACCOUNT_H
#define PCNTR_FABRIC_ACCOUNT_H

#include "core/context.h"
#include "fabric/queue.h"

#pragma GCC visibility push(hidden)

/* Where an endpoint's completions arrive. The queue serves a direction that has no counter. */
struct pcntr_route_back {
    struct pcntr_event_counter *counters[PCNTR_DIRECTIONS];
    struct pcntr_queue *queue;
};

struct pcntr_account {
    struct pcntr_sums sums;
    struct pcntr_series series;
    struct pcntr_event_counter *counters[PCNTR_DIRECTIONS];
    struct pcntr_account *next;
    struct pcntr_account **link;
    uint64_t from_queue[PCNTR_DIRECTIONS]; /* the most completions that a sample has had */
    int endpoints;
    int references;  /* its endpoints, counters, queue and context */
    uintptr_t maker; /* the thread that is making a context, which may turn out to own it */
    bool is_named;
    bool hears_queue; /* its queue's entries say what completed, and are all its own */
    bool is_tangled;  /* its completions arrive mixed with others */
};

/* The account of an endpoint that is ready for use, a new one unless another has the same way back. NULL without
 * memory. */
struct pcntr_account *pcntr_account_join(struct pcntr_route_back route);
void pcntr_account_leave(struct pcntr_account *account);

/* For a counter that was bound to one of its endpoints afterwards. */
void pcntr_account_add_counter(struct pcntr_account *account, struct pcntr_event_counter *counter,
                               enum pcntr_direction direction);

/* Has it sampled as an endpoint, unless it has a name already. */
void pcntr_account_in_use(struct pcntr_account *account);

void pcntr_account_release(struct pcntr_account *account);

void pcntr_accounts_runtime_started(const struct pcntr_runtime *runtime);
void pcntr_accounts_context_opened(struct pcntr_context *context);
void pcntr_accounts_context_closing(struct pcntr_context *context);

#pragma GCC visibility pop

#endif

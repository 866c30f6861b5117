/* The accounts of libfabric's endpoints. Endpoints that report their completions to the same counters, or to the same
 * queue, share one. Everything here needs the lock unless it says otherwise. */
#ifndef PCNTR_LIBFABRIC_COMPLETIONS_H
#define PCNTR_LIBFABRIC_COMPLETIONS_H

#include "fabric/libfabric/endpoint.h"

struct pcntr_libfabric_account {
    struct pcntr_fabric_account common;
    struct pcntr_event_counter *counters[PCNTR_DIRECTIONS];
    struct pcntr_endpoint *members;
    uint64_t from_queue[PCNTR_DIRECTIONS]; /* the highest count of completions so far, which must never fall */
    bool hears_queue;                      /* its queue's entries have flags, and are all its own */
    bool has_narrow_queue;
    bool is_mixed; /* its completions are counted together with another account's */
};

/* Gives an account to an endpoint that is ready for use, if it has none and memory allows. */
void pcntr_completions_join(struct pcntr_endpoint *endpoint);
void pcntr_completions_leave(struct pcntr_endpoint *endpoint);

/* For a counter that was bound to one of the account's endpoints after it joined. */
void pcntr_completions_add_counter(struct pcntr_libfabric_account *account, struct pcntr_event_counter *counter,
                                   enum pcntr_direction direction);

/* Before the endpoint's first operation. Takes the lock itself. */
void pcntr_endpoint_first_use(struct pcntr_endpoint *endpoint);

#endif

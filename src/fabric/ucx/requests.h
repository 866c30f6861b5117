/* Learning when a request completes. The tap gives UCX a callback of its own, which counts and then calls the
 * runtime's. All of this is thread safe, and UCX may hold a worker's lock while it runs. */
#ifndef PCNTR_UCX_REQUESTS_H
#define PCNTR_UCX_REQUESTS_H

#include "fabric/ucx/library.h"
#include "fabric/ucx/worker.h"

enum { PCNTR_UCX_CALLBACKS = 16 };

/* Each of the runtime's callbacks gets a function of the tap's, so the runtime's user data can stay as it is. The first
 * is for an operation that has none. */
extern struct pcntr_ucx_chain {
    ucp_send_nbx_callback_t runtimes;
    ucp_send_nbx_callback_t own;
} pcntr_ucx_chains[PCNTR_UCX_CALLBACKS] __attribute__((visibility("hidden")));

void pcntr_ucx_callback_0(void *request, ucs_status_t status, void *user_data);

/* The one that calls `runtimes`, which may be NULL. NULL if the runtime has too many different ones. */
PCNTR_INLINE ucp_send_nbx_callback_t pcntr_ucx_callback_for(ucp_send_nbx_callback_t runtimes)
{
    if (!runtimes)
        return pcntr_ucx_callback_0;
    for (struct pcntr_ucx_chain *chain = pcntr_ucx_chains + 1; chain < pcntr_ucx_chains + PCNTR_UCX_CALLBACKS;
         chain++) {
        if (PCNTR_LIKELY(PCNTR_LOAD(chain->runtimes) == runtimes))
            return chain->own;
        if (PCNTR_UNLIKELY(!PCNTR_LOAD(chain->runtimes))) {
            __sync_bool_compare_and_swap(&chain->runtimes, NULL, runtimes);
            if (PCNTR_LOAD(chain->runtimes) == runtimes)
                return chain->own;
        }
    }
    return NULL;
}

/* Call this for each request that UCX returns with such a callback, which may have run already. */
void pcntr_ucx_follow(void *request, struct pcntr_ucx_worker *worker, enum pcntr_ucx_kind kind, uint64_t claimed);

/* For a send whose request lies in the runtime's own memory, often its stack. A callback could find that gone, so the
 * send counts as complete when this thread's ucp_request_check_status says so. */
void pcntr_ucx_await_send(void *request);

/* After the worker has been destroyed, with whatever it had pending. */
void pcntr_ucx_requests_forget(const struct pcntr_ucx_worker *worker);

#endif

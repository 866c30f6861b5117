/* Learning when a request completes. The tap gives UCX a callback of its own, which counts and then calls the
 * runtime's. All of this is thread safe, and UCX may hold a worker's lock while it runs. */
#ifndef PCNTR_UCX_REQUESTS_H
#define PCNTR_UCX_REQUESTS_H

#include "fabric/ucx/library.h"
#include "fabric/ucx/worker.h"

/* The tap's callback for an operation that has none of the runtime's. */
void pcntr_ucx_callback_0(void *request, ucs_status_t status, void *user_data);

/* The one that calls `runtimes`, which may be NULL. Returns NULL if the runtime has too many different ones. */
ucp_send_nbx_callback_t pcntr_ucx_callback_for(ucp_send_nbx_callback_t runtimes);

/* Call this for each request that UCX returns with such a callback, which may have run already. */
void pcntr_ucx_follow(void *request, struct pcntr_ucx_worker *worker, enum pcntr_ucx_kind kind, uint64_t claimed);

/* For a send whose request lies in the runtime's own memory, often its stack. A callback could find that gone, so the
 * send counts as complete when this thread's ucp_request_check_status says so. */
void pcntr_ucx_await_send(void *request);

/* After the worker has been destroyed, with whatever it had pending. */
void pcntr_ucx_requests_forget(const struct pcntr_ucx_worker *worker);

#endif

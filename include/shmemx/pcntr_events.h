/* Callbacks, for a tool or a program that adapts to its own communication. They cost nothing while nobody is
 * subscribed. <shmemx/collector.h> and <shmemx/mpi_pcntr.h> include this. */
#ifndef SHMEMX_PCNTR_EVENTS_H
#define SHMEMX_PCNTR_EVENTS_H

#include <shmemx/pcntr_types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The kinds of event; a subscription takes any sum of them. */
enum {
    PCNTR_EVENT_SAMPLE = 1 << 0,        /* a sampled context's counters changed; comes in the collector thread */
    PCNTR_EVENT_EPOCH_BEGIN = 1 << 1,   /* after a fence, post, start, lock or lock_all */
    PCNTR_EVENT_EPOCH_END = 1 << 2,     /* after a fence, complete, wait, successful test, unlock or unlock_all */
    PCNTR_EVENT_REQUEST_BEGIN = 1 << 3, /* a send or receive was issued */
    PCNTR_EVENT_REQUEST_END = 1 << 4,   /* and completed */
    PCNTR_EVENT_ALL = (1 << 5) - 1
};

/* Valid during the callback only. Later releases may add members at the end. */
typedef struct {
    unsigned kind;
    uint64_t time_ns;    /* as in the run's files */
    uintptr_t handle;    /* the context, window or communicator; 0 for `ep:N` and `pe` */
    const char *context; /* its name in the run's files */
    const char *call;    /* the call that the thread is in; NULL for a sample */
    const char *what;    /* "fence", "access", "exposure", "lock", "lock_all"; "send", "receive"; NULL for a sample */
    int peer;            /* the world PE of a lock or a request, or -1 */
    uint64_t bytes;      /* of a request: at a receive's begin, the most that it can take */
    uint64_t request;    /* the same at a request's begin and end, and unique among those in progress */
    pcntr_layer_t layer; /* of a sample */
    const pcntr_counters_t *counters; /* of a sample; else NULL */
} pcntr_event_t;

/* It may run in several threads at once. It may read counters and subscribe or unsubscribe, and must not call MPI or
 * OpenSHMEM. A slow one delays sampling, or the call that it comes from. */
typedef void (*pcntr_callback_t)(const pcntr_event_t *event, void *argument);

typedef int pcntr_subscription_t;

/* The scope of a subscription: one context, window or communicator, or everything. */
#define PCNTR_SCOPE(handle) ((uintptr_t)(handle))
#define PCNTR_EVERYTHING ((uintptr_t)0)

/* Thread safe, and allowed before init. `subscription` may be NULL. PCNTR_ENOMEM beyond 32 at one time. */
int pcntr_subscribe(unsigned events, uintptr_t scope, pcntr_callback_t callback, void *argument,
                    pcntr_subscription_t *subscription);

/* Once it returns the callback is not running, unless this is called from a callback. */
int pcntr_unsubscribe(pcntr_subscription_t subscription);

#ifdef __cplusplus
}
#endif

#endif

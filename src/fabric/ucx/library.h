/* The UCX that the runtime has loaded: its functions, its version, and what the safe list allows on it. */
#ifndef PCNTR_UCX_LIBRARY_H
#define PCNTR_UCX_LIBRARY_H

#include <ucp/api/ucp.h>

#include "base/safe_list.h"
#include "fabric/tap.h"

void *pcntr_ucx_resolve(void **slot, const char *name, void *fallback);

/* Stand in for a function that no library has: a program without UCX can reach a wrapper through a weak reference. */
ucs_status_t pcntr_ucx_no_status(void);
ucs_status_ptr_t pcntr_ucx_no_request(void);

#define PCNTR_UCX_REAL_IN(slot, name, fallback)                                                                        \
    __extension__({                                                                                                    \
        void *found = __atomic_load_n(&(slot), __ATOMIC_RELAXED);                                                      \
        (__typeof__(&(name)))(PCNTR_LIKELY(found) ? found : pcntr_ucx_resolve(&(slot), #name, fallback));              \
    })

#define PCNTR_UCX_REAL_OR(name, fallback)                                                                              \
    __extension__({                                                                                                    \
        static void *slot;                                                                                             \
        PCNTR_UCX_REAL_IN(slot, name, fallback);                                                                       \
    })

/* UCX's own function of that name. The second form is for one that returns a request. */
#define REAL(name) PCNTR_UCX_REAL_OR(name, pcntr_ucx_no_status)
#define REAL_NB(name) PCNTR_UCX_REAL_OR(name, pcntr_ucx_no_request)

/* The functions on which UCX builds all other forms, found once so that a wrapper need not check. */
/* clang-format off */
#define PCNTR_UCX_NEWER_FORMS(DO)                                                                                      \
    DO(ucp_put_nbx) DO(ucp_get_nbx) DO(ucp_atomic_op_nbx) DO(ucp_ep_flush_nbx) DO(ucp_worker_flush_nbx)                \
    DO(ucp_tag_send_nbx) DO(ucp_tag_send_sync_nbx) DO(ucp_am_send_nbx) DO(ucp_stream_send_nbx)
/* clang-format on */
#define PCNTR_UCX_POINTER_TO(name) __typeof__(name) *(name);

extern struct pcntr_ucx_newer {
    PCNTR_UCX_NEWER_FORMS(PCNTR_UCX_POINTER_TO)
} pcntr_ucx_newer __attribute__((visibility("hidden")));

/* Call it once, before any worker is tapped. */
void pcntr_ucx_find_newer(void);

/* Starts the definition of a wrapper. The static library has none under UCX's names, since they would hide those of a
 * static UCX and then have nothing to forward to. */
#ifdef PIC
#define WRAPPER(name)                                                                                                  \
    PCNTR_EXPORT __typeof__(name) wrap_##name __asm__(#name);                                                          \
    PCNTR_EXPORT
#else
#define WRAPPER(name) __typeof__(name) wrap_##name;
#endif

struct pcntr_subject pcntr_ucx_version(void);

/* Whether the safe list allows the action on this UCX. If not, the run says that it was left out. */
bool pcntr_ucx_may(enum pcntr_action action);

/* Whether what this thread now opens in UCX is to be tapped. Under a tapped libfabric, it is counted there. */
bool pcntr_ucx_is_wanted(void);

#endif

/* Where the slow paths report to the collector's close-ups. While one is open no site is armed, so every call comes
 * this way; the fast paths know nothing of them. */
#ifndef PCNTR_CLOSEUP_H
#define PCNTR_CLOSEUP_H

#include "core/thread.h"

/* Each takes the lock if it needs it. A result says whether a close-up is open. */
struct pcntr_closeup_hooks {
    bool (*entering)(struct pcntr_site *site); /* before the site has counted the call */
    /* Around the counting of a transfer. If one is open, the lock is held from the first to the second, so that no
     * other sample sees the transfer before the one that names its site. */
    bool (*counting)(struct pcntr_shard *shard);
    void (*counted)(struct pcntr_site *site);
    bool (*returned)(struct pcntr_site *site); /* after what the call completed has been counted */
};

/* Set by the collector, and never cleared. */
extern const struct pcntr_closeup_hooks *pcntr_closeup_hooks;

/* For a call whose site is not armed, or is about to be examined. A thread's first call is one. */
static inline void pcntr_closeup_enter(struct pcntr_thread *thread, struct pcntr_site *site)
{
    const struct pcntr_closeup_hooks *hooks = PCNTR_LOAD(pcntr_closeup_hooks);
    thread->in_closeup = hooks && hooks->entering(site);
    pcntr_update_watch(thread);
}

/* After pcntr_leave. */
static inline void pcntr_closeup_return(struct pcntr_thread *thread)
{
    if (PCNTR_LIKELY(!thread->in_closeup))
        return;
    thread->in_closeup = pcntr_closeup_hooks->returned(pcntr_marked_site(thread->marker));
    pcntr_update_watch(thread);
}

#endif

/* A shortcut is the fast path of a flush or quiet. The general path opens it at a busy site, once it has checked all
 * that rarely changes. Whatever changes one of those things closes every shortcut. Each source's calls.tbl lists them.
 */
#ifndef PCNTR_SHORTCUT_H
#define PCNTR_SHORTCUT_H

#include "core/entry.h"

PCNTR_INLINE bool pcntr_shortcut_is_open(const struct pcntr_site *site, uintptr_t caller)
{
    return PCNTR_LIKELY(!pcntr_differs(&site->shortcut.open_for, caller));
}

/* Counts the call and marks the thread as in it, unless it is to be examined. */
PCNTR_INLINE bool pcntr_shortcut_enter(struct pcntr_thread *thread, struct pcntr_site *site)
{
    if (!pcntr_site_admits(site))
        return false;
    __atomic_store_n(&thread->marker, (uintptr_t)site, __ATOMIC_RELAXED);
    return true;
}

/* On the general path: the site of the present call, if its next call could take a shortcut. Else NULL. */
PCNTR_INLINE struct pcntr_site *pcntr_busy_site(const struct pcntr_thread *thread)
{
    struct pcntr_site *site = pcntr_current_site(thread);
    return site && site->countdown > 0 ? site : NULL;
}

bool pcntr_shortcut_try_opening(struct pcntr_site *site);

/* Returns whether it is open. It stays closed while a batch must see the call. Takes the lock. */
PCNTR_INLINE bool pcntr_shortcut_open(struct pcntr_site *site)
{
    return PCNTR_LOAD(site->shortcut.open_for) || pcntr_shortcut_try_opening(site);
}

/* Those of all threads. Takes the lock. */
void pcntr_close_shortcuts(void);

#endif

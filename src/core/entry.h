/* The way into a wrapped call: finds its site, and marks the thread as being there. pcntr_leave ends that. */
#ifndef PCNTR_ENTRY_H
#define PCNTR_ENTRY_H

#include "core/thread.h"

/* Two calls from one address get different cells, so a cell's site is known by its address alone. */
PCNTR_INLINE struct pcntr_site **pcntr_site_cell(struct pcntr_thread *thread, unsigned call, uintptr_t address)
{
    return &thread->site_cache[call] + (uint8_t)address;
}

/* The site in that cell, which need not be the call's own. */
PCNTR_INLINE struct pcntr_site *pcntr_cached_site(struct pcntr_thread *thread, unsigned call, uintptr_t address)
{
    return __atomic_load_n(pcntr_site_cell(thread, call, address), __ATOMIC_RELAXED);
}

PCNTR_INLINE bool pcntr_site_is_armed(const struct pcntr_site *site, uintptr_t address)
{
    return PCNTR_LIKELY(!pcntr_differs(&site->armed_for, address));
}

/* The fast way into a call that moves nothing. NULL sends the caller to pcntr_enter. */
PCNTR_INLINE struct pcntr_thread *pcntr_enter_fast(unsigned call, uintptr_t address)
{
    struct pcntr_thread *thread = pcntr_self;
    struct pcntr_site *site = pcntr_cached_site(thread, call, address);
    if (PCNTR_UNLIKELY(!(thread->marker & PCNTR_HAS_LEFT) || pcntr_differs(&site->armed_for, address) ||
                       !pcntr_site_admits(site)))
        return NULL;
    PCNTR_STORE(thread->marker, (uintptr_t)site);
    return thread;
}

/* Where the program made the call: `address`, unless that lies in another tool's wrapper. */
uintptr_t pcntr_program_address(struct pcntr_thread *thread, const struct pcntr_call *call, uintptr_t address);

/* Marks the thread as in the call, and counts the call unless it transfers. Returns NULL, and the wrapper only
 * forwards, for a call inside another and while pcntr is not active. */
struct pcntr_thread *pcntr_enter(const struct pcntr_call *call, uintptr_t address);

/* Has the thread's next call say which stretch it ends. The thread's cache of sites is emptied, so that this call takes
 * the slow path and the fast paths need no test. A call that is already on its way in is missed. Lock held. */
void pcntr_ask_for_next_call(struct pcntr_thread *thread);

#endif

#include "core/shortcut.h"

static bool are_forbidden;

bool pcntr_shortcut_try_opening(struct pcntr_site *site)
{
    if (!PCNTR_LOAD(site->armed_for) || PCNTR_LOAD(are_forbidden) ||
        (pcntr_call_has(site->call, PCNTR_CALL_SYNCHRONIZES) && site->thread->batches))
        return false;
    pcntr_lock();
    if (!are_forbidden)
        pcntr_site_open_shortcut(site);
    bool is_open = site->shortcut.open_for;
    pcntr_unlock();
    return is_open;
}

void pcntr_close_shortcuts(void)
{
    pcntr_lock();
    pcntr_sites_close_shortcuts();
    pcntr_unlock();
}

void pcntr_forbid_shortcuts(bool forbidden)
{
    pcntr_lock();
    PCNTR_STORE(are_forbidden, forbidden);
    pcntr_sites_close_shortcuts();
    pcntr_unlock();
}

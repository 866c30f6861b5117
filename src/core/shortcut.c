#include "core/shortcut.h"

bool pcntr_shortcut_try_opening(struct pcntr_site *site)
{
    if (!PCNTR_LOAD(site->armed_for) || site->thread->batches)
        return false;
    pcntr_lock();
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

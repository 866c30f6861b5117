#include "core/site.h"

#include "base/log.h"
#include "base/memory.h"

struct pcntr_site *pcntr_sites;
struct pcntr_site pcntr_no_site;
bool pcntr_sites_stay_disarmed;

static struct pcntr_site *armed_sites;
static struct pcntr_site *sites_with_shortcuts;

void pcntr_site_enlist(struct pcntr_site *site)
{
    site->id = pcntr_sites ? pcntr_sites->id + 1 : 1;
    site->next = pcntr_sites;
    PCNTR_STORE(pcntr_sites, site);
}

void pcntr_site_arm(struct pcntr_site *site)
{
    if (site->armed_for || pcntr_sites_stay_disarmed || !pcntr_is_active())
        return;
    PCNTR_STORE(site->armed_for, site->address);
    site->next_armed = armed_sites;
    armed_sites = site;
}

void pcntr_site_open_shortcut(struct pcntr_site *site)
{
    if (!site->armed_for || site->shortcut.open_for)
        return;
    PCNTR_STORE(site->shortcut.open_for, site->armed_for);
    site->shortcut.next_open = sites_with_shortcuts;
    sites_with_shortcuts = site;
}

void pcntr_sites_close_shortcuts(void)
{
    for (; sites_with_shortcuts; sites_with_shortcuts = sites_with_shortcuts->shortcut.next_open)
        PCNTR_STORE(sites_with_shortcuts->shortcut.open_for, 0);
}

void pcntr_disarm_sites(void)
{
    pcntr_sites_close_shortcuts();
    for (; armed_sites; armed_sites = armed_sites->next_armed)
        PCNTR_STORE(armed_sites->armed_for, 0);
}

struct pcntr_site_payload *pcntr_site_make_payload(struct pcntr_site *site)
{
    struct pcntr_site_payload *payload = pcntr_allocate(sizeof *payload);
    if (!payload)
        pcntr_warn_out_of_memory();
    PCNTR_STORE(site->payload, payload);
    return payload;
}

void pcntr_forget_unloaded_sites(void)
{
    if (!PCNTR_LOAD(pcntr_sites) || !pcntr_modules_check_unloads())
        return;
    pcntr_lock();
    pcntr_disarm_sites();
    pcntr_unlock();
}

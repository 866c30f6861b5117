#include "fabric/ucx/library.h"

#include "base/settings.h"
#include "base/symbols.h"
#include "collector/lifecycle.h"

void *pcntr_ucx_resolve(void **slot, const char *name, void *fallback)
{
    void *symbol = pcntr_find_next(name);
    __atomic_store_n(slot, symbol, __ATOMIC_RELAXED);
    return symbol ? symbol : fallback;
}

ucs_status_t pcntr_ucx_no_status(void)
{
    return UCS_ERR_UNSUPPORTED;
}

ucs_status_ptr_t pcntr_ucx_no_request(void)
{
    return UCS_STATUS_PTR(UCS_ERR_UNSUPPORTED);
}

struct pcntr_ucx_newer pcntr_ucx_newer;

#define FIND(name) pcntr_ucx_newer.name = REAL_NB(name);

void pcntr_ucx_find_newer(void)
{
    PCNTR_UCX_NEWER_FORMS(FIND)
}

struct pcntr_subject pcntr_ucx_version(void)
{
    unsigned major = 0, minor = 0, release = 0;
    REAL(ucp_get_version)(&major, &minor, &release);
    return (struct pcntr_subject){"UCX", (int)major, (int)minor};
}

bool pcntr_ucx_may(enum pcntr_action action)
{
    return pcntr_may(action, pcntr_ucx_version());
}

bool pcntr_ucx_is_wanted(void)
{
    return pcntr_fabric_depth == 0 && pcntr_is_starting_or_active() && pcntr_settings()->fabric != PCNTR_FABRIC_OFF;
}

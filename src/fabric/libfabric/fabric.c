#include "fabric/libfabric/fabric.h"

#include "base/memory.h"
#include "base/settings.h"
#include "collector/lifecycle.h"
#include "fabric/libfabric/domain_calls.h"
#include "fabric/libfabric/provider.h"
#include "fabric/provenance.h"

/* Between these versions, the structures that the tap uses only gained members at their ends. */
#define OLDEST_VERSION FI_VERSION(1, 5)
enum { NEWEST_MAJOR_VERSION = 2 };

/* Never freed: a process opens one or a few. */
struct fabric {
    PCNTR_TABLE(fi_ops_fabric) calls;
    uint32_t version;
};

struct domain_call {
    struct fid_fabric *fid;
    struct fi_info *info;
    struct fid_domain **domain;
    uint64_t flags;
    void *context;
};

static struct fabric *fabric_of(struct fid_fabric *fid)
{
    return PCNTR_RECORD_OF(fid->ops, fabric, calls);
}

static int open_with(pcntr_domain_opener *open, struct domain_call call)
{
    const struct fabric *fabric = fabric_of(call.fid);
    if (pcntr_fabric_depth > 0 || !pcntr_is_starting_or_active())
        return open(&call);
    uintptr_t provider_code = (uintptr_t)fabric->calls.real->domain;
    return PCNTR_INSIDE(pcntr_domain_open(fabric->version, provider_code, call.info, call.domain, open, &call));
}

static int call_domain(void *arguments)
{
    const struct domain_call *call = arguments;
    return fabric_of(call->fid)->calls.real->domain(call->fid, call->info, call->domain, call->context);
}

static int open_domain(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **domain, void *context)
{
    return open_with(call_domain, (struct domain_call){fid, info, domain, 0, context});
}

#if FI_VERSION_GE(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), FI_VERSION(1, 17))
#define HAS_DOMAIN2

static int call_domain2(void *arguments)
{
    const struct domain_call *call = arguments;
    return fabric_of(call->fid)->calls.real->domain2(call->fid, call->info, call->domain, call->flags, call->context);
}

static int open_domain2(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **domain, uint64_t flags,
                        void *context)
{
    return open_with(call_domain2, (struct domain_call){fid, info, domain, flags, context});
}
#endif

static uint32_t library_version(void)
{
    uint32_t (*version)(void) = (uint32_t(*)(void))pcntr_libfabric_find("fi_version", "FABRIC_1.0");
    return version ? version() : 0;
}

static void tap(struct fid_fabric *const *made)
{
    if (pcntr_fabric_depth > 0 || !pcntr_is_starting_or_active() || pcntr_settings()->fabric == PCNTR_FABRIC_OFF)
        return;
    uint32_t version = library_version();
    if (version < OLDEST_VERSION || FI_MAJOR(version) > NEWEST_MAJOR_VERSION) {
        pcntr_provenance_give_up("the runtime's libfabric is not one from 1.5 to 2.x",
                                 "use such a libfabric or a newer pcntr, or set PCNTR_FABRIC=off");
        return;
    }
    struct fid_fabric *fid = *made;
    struct fabric *fabric = pcntr_fabric_allocate(sizeof *fabric);
    if (!fabric || !PCNTR_COPY_TABLE(fabric->calls, fid->ops, trywait)) {
        pcntr_free(fabric);
        return;
    }
    fabric->version = version;
    PCNTR_WRAP(fabric->calls, domain, open_domain);
#ifdef HAS_DOMAIN2
    PCNTR_WRAP(fabric->calls, domain2, open_domain2);
#endif
    fid->ops = &fabric->calls.ops;
}

/* These two have no symbol version, so they match a reference to any. A program with a weak reference to one can call
 * it without libfabric, and gets -FI_ENOSYS. */

PCNTR_EXPORT int wrap_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fid,
                             void *context) __asm__("fi_fabric");
int wrap_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fid, void *context)
{
    __typeof__(&wrap_fabric) real = (__typeof__(real))pcntr_libfabric_find("fi_fabric", "FABRIC_1.1");
    int result = real ? PCNTR_INSIDE(real(attributes, fid, context)) : -FI_ENOSYS;
    if (result == 0)
        tap(fid);
    return result;
}

PCNTR_EXPORT int wrap_fabric2(struct fi_info *info, struct fid_fabric **fid, uint64_t flags,
                              void *context) __asm__("fi_fabric2");
int wrap_fabric2(struct fi_info *info, struct fid_fabric **fid, uint64_t flags, void *context)
{
    __typeof__(&wrap_fabric2) real = (__typeof__(real))pcntr_libfabric_find("fi_fabric2", "FABRIC_1.8");
    int result = real ? PCNTR_INSIDE(real(info, fid, flags, context)) : -FI_ENOSYS;
    if (result == 0)
        tap(fid);
    return result;
}

void *pcntr_fabric_substitute(const char *name, void *function)
{
    if (strcmp(name, "fi_fabric") == 0 && function == pcntr_libfabric_find(name, "FABRIC_1.1"))
        return wrap_fabric;
    if (strcmp(name, "fi_fabric2") == 0 && function == pcntr_libfabric_find(name, "FABRIC_1.8"))
        return wrap_fabric2;
    return function;
}

/* The way in: fi_fabric, from which every other libfabric object is made. */
#include "core/extension.h"
#include "core/lifecycle.h"
#include "core/log.h"
#include "core/settings.h"
#include "core/symbols.h"
#include "fabric/account.h"
#include "fabric/domain.h"
#include "fabric/sources.h"

/* The structures that the tap touches only grew at their ends between these. */
#define OLDEST_VERSION FI_VERSION(1, 5)
enum { NEWEST_MAJOR_VERSION = 2 };

/* Never freed: a process opens one or a few. */
struct fabric {
    PCNTR_TABLE(fi_ops_fabric) calls;
    struct pcntr_library library;
};

PCNTR_THREAD_LOCAL int pcntr_fabric_depth;
bool pcntr_fabric_exiting;

/* What a static link names to get the tap. */
PCNTR_EXPORT const char pcntr_fabric_tap = 0;

void *pcntr_fabric_allocate(size_t size)
{
    size = (size + PCNTR_CACHE_LINE - 1) / PCNTR_CACHE_LINE * PCNTR_CACHE_LINE;
    void *memory = aligned_alloc(PCNTR_CACHE_LINE, size);
    if (memory)
        return memset(memory, 0, size);
    pcntr_warn_out_of_memory();
    return NULL;
}

bool pcntr_fabric_copy_table(void **copy, const void *original, size_t least)
{
    size_t size = pcntr_max(*(const size_t *)original, least);
    if (size > PCNTR_TABLE_WORDS * sizeof *copy) {
        pcntr_sources_give_up("this libfabric's function tables are larger than pcntr expects",
                              "upgrade pcntr, or set PCNTR_FABRIC=off");
        return false;
    }
    memcpy(copy, original, size);
    return true;
}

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
    return PCNTR_INSIDE(pcntr_domain_open(fabric->library, provider_code, call.info, call.domain, open, &call));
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

/* By version, since dlsym can give the oldest. A runtime's plug-in has libfabric in a scope of its own. */
static void *find(const char *name, const char *version)
{
    void *symbol = dlvsym(RTLD_NEXT, name, version);
    void *library = symbol ? NULL : dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        symbol = dlvsym(library, name, version);
        dlclose(library);
    }
    return symbol ? symbol : pcntr_find_next(name);
}

static bool has_hooks(void)
{
    /* It can come from libfabric's configuration file as well. */
    char *hooks = getenv("FI_HOOK");
    int (*get)(void *, const char *, void *) =
        (int (*)(void *, const char *, void *))find("fi_param_get", "FABRIC_1.0");
    if (!hooks && get && pcntr_settings()->fabric != PCNTR_FABRIC_PASSIVE)
        get(NULL, "hook", &hooks);
    return hooks && *hooks;
}

static uint32_t library_version(void)
{
    uint32_t (*version)(void) = (uint32_t(*)(void))find("fi_version", "FABRIC_1.0");
    return version ? version() : 0;
}

/* Exit handlers run before libfabric's destructor, which the collector must not meet. */
static void stop_reading(void)
{
    PCNTR_STORE(pcntr_fabric_exiting, true);
    /* A signal handler that exits may have interrupted this very thread while it held the lock. */
    struct timespec deadline = pcntr_timespec(pcntr_clock(CLOCK_REALTIME) + PCNTR_SECOND);
    if (pcntr_is_active() && pthread_mutex_timedlock(&pcntr_mutex, &deadline) == 0)
        pcntr_unlock();
}

static void join_the_core(void)
{
    static struct pcntr_extension extension = {.runtime_started = pcntr_accounts_runtime_started,
                                               .context_opened = pcntr_accounts_context_opened,
                                               .context_closing = pcntr_accounts_context_closing,
                                               .describe = pcntr_sources_describe};
    atexit(stop_reading);
    pcntr_lock();
    pcntr_extend(&extension);
    pcntr_unlock();
}

static void tap(struct fid_fabric *fid)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pcntr_fabric_depth > 0 || !pcntr_is_starting_or_active() || pcntr_settings()->fabric == PCNTR_FABRIC_OFF)
        return;
    uint32_t version = library_version();
    if (version < OLDEST_VERSION || FI_MAJOR(version) > NEWEST_MAJOR_VERSION) {
        pcntr_sources_give_up("the runtime's libfabric is not one from 1.5 to 2.x",
                              "use such a libfabric or a newer pcntr, or set PCNTR_FABRIC=off");
        return;
    }
    struct fabric *fabric = pcntr_fabric_allocate(sizeof *fabric);
    if (!fabric || !PCNTR_COPY_TABLE(fabric->calls, fid->ops, trywait)) {
        free(fabric);
        return;
    }
    pthread_once(&once, join_the_core);
    fabric->library = (struct pcntr_library){version, has_hooks()};
    PCNTR_WRAP(fabric->calls, domain, open_domain);
#ifdef HAS_DOMAIN2
    PCNTR_WRAP(fabric->calls, domain2, open_domain2);
#endif
    fid->ops = &fabric->calls.ops;
}

/* These have no symbol version, so they stand in for every one. */

PCNTR_EXPORT int wrap_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fid,
                             void *context) __asm__("fi_fabric");
int wrap_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fid, void *context)
{
    __typeof__(&wrap_fabric) real = (__typeof__(real))find("fi_fabric", "FABRIC_1.1");
    int result = real ? PCNTR_INSIDE(real(attributes, fid, context)) : -FI_ENOSYS;
    if (result == 0)
        tap(*fid);
    return result;
}

PCNTR_EXPORT int wrap_fabric2(struct fi_info *info, struct fid_fabric **fid, uint64_t flags,
                              void *context) __asm__("fi_fabric2");
int wrap_fabric2(struct fi_info *info, struct fid_fabric **fid, uint64_t flags, void *context)
{
    __typeof__(&wrap_fabric2) real = (__typeof__(real))find("fi_fabric2", "FABRIC_1.8");
    int result = real ? PCNTR_INSIDE(real(info, fid, flags, context)) : -FI_ENOSYS;
    if (result == 0)
        tap(*fid);
    return result;
}

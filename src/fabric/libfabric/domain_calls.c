#include "fabric/libfabric/domain_calls.h"

#include <link.h>

#include "base/memory.h"
#include "base/settings.h"
#include "fabric/libfabric/arrivals.h"
#include "fabric/libfabric/endpoint_calls.h"
#include "fabric/libfabric/queue.h"

#define DOMAIN_OF(fid, table) PCNTR_RECORD_OF(fid, pcntr_domain, table)

/* Changes the runtime's fi_info until put_back. A copy will not do, since a newer libfabric's may be larger. */
static enum fi_threading ask_for_safety(const struct pcntr_domain *domain, struct fi_info *info)
{
    if (!domain->made_safe || !info || !info->domain_attr)
        return FI_THREAD_SAFE;
    enum fi_threading asked = info->domain_attr->threading;
    info->domain_attr->threading = FI_THREAD_SAFE;
    return asked;
}

static void put_back(struct fi_info *info, enum fi_threading asked)
{
    if (asked != FI_THREAD_SAFE)
        info->domain_attr->threading = asked;
}

#define ENDPOINT_OPENER(name, member, parameters, ...)                                                                 \
    static int name parameters                                                                                         \
    {                                                                                                                  \
        struct pcntr_domain *domain = DOMAIN_OF(fid->ops, calls);                                                      \
        if (pcntr_domain_calls_itself(domain, PCNTR_CALLER()))                                                         \
            return domain->calls.real->member(fid, info, endpoint, __VA_ARGS__);                                       \
        enum fi_threading asked = ask_for_safety(domain, info);                                                        \
        int result = PCNTR_INSIDE(domain->calls.real->member(fid, info, endpoint, __VA_ARGS__));                       \
        put_back(info, asked);                                                                                         \
        if (result == 0 && info)                                                                                       \
            pcntr_endpoint_tap(domain, *endpoint, info->caps, info->tx_attr ? info->tx_attr->op_flags : 0);            \
        return result;                                                                                                 \
    }

#define OPENS_ENDPOINT struct fid_domain *fid, struct fi_info *info, struct fid_ep **endpoint
ENDPOINT_OPENER(open_endpoint, endpoint, (OPENS_ENDPOINT, void *context), context)
ENDPOINT_OPENER(open_scalable, scalable_ep, (OPENS_ENDPOINT, void *context), context)
#if FI_VERSION_GE(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), FI_VERSION(1, 17))
#define HAS_ENDPOINT2
ENDPOINT_OPENER(open_endpoint2, endpoint2, (OPENS_ENDPOINT, uint64_t flags, void *context), flags, context)
#endif

static int open_queue(struct fid_domain *fid, struct fi_cq_attr *attributes, struct fid_cq **queue, void *context)
{
    struct pcntr_domain *domain = DOMAIN_OF(fid->ops, calls);
    if (!attributes || pcntr_domain_calls_itself(domain, PCNTR_CALLER()))
        return domain->calls.real->cq_open(fid, attributes, queue, context);
    return PCNTR_INSIDE(pcntr_queue_open(domain, attributes, queue, context));
}

static int open_counter(struct fid_domain *fid, struct fi_cntr_attr *attributes, struct fid_cntr **counter,
                        void *context)
{
    struct pcntr_domain *domain = DOMAIN_OF(fid->ops, calls);
    bool counts_operations = attributes && attributes->events == FI_CNTR_EVENTS_COMP;
    int result = PCNTR_INSIDE(domain->calls.real->cntr_open(fid, attributes, counter, context));
    if (result == 0 && counts_operations && !pcntr_domain_calls_itself(domain, PCNTR_CALLER()))
        pcntr_counter_tap(domain, *counter, attributes->wait_obj);
    return result;
}

static int bind_region(struct fid *fid, struct fid *bound, uint64_t flags)
{
    struct pcntr_domain *domain = DOMAIN_OF(fid->ops, region);
    int result = PCNTR_INSIDE(domain->region.real->bind(fid, bound, flags));
    struct pcntr_event_counter *counter = result == 0 ? pcntr_counter_of(bound) : NULL;
    if (counter) {
        pcntr_lock();
        pcntr_counter_note_bound(counter, FI_REMOTE_WRITE);
        pcntr_arrivals_add(counter);
        pcntr_unlock();
    }
    return result;
}

/* Some runtimes register memory for every transfer, so a region is tapped only if a counter might be bound to it. */
static int tap_region(struct pcntr_domain *domain, int result, struct fid_mr **region, uint64_t flags)
{
    if (result != 0 || pcntr_fabric_depth > 0 || !(PCNTR_LOAD(domain->unbound_counters) || flags & FI_RMA_EVENT))
        return result;
    /* PCNTR_COPY_TABLE takes the lock to warn of a table that is too large, so that is checked before locking. */
    if (!(*region)->fid.ops || (*region)->fid.ops->size > sizeof domain->region.room)
        return result;
    pcntr_lock();
    if (!domain->region.real && PCNTR_COPY_TABLE(domain->region, (*region)->fid.ops, ops_open))
        PCNTR_WRAP(domain->region, bind, bind_region);
    if ((*region)->fid.ops == domain->region.real && domain->region.ops.bind)
        (*region)->fid.ops = &domain->region.ops;
    pcntr_unlock();
    return result;
}

static struct pcntr_domain *registrar(struct fid *fid)
{
    return DOMAIN_OF(((struct fid_domain *)fid)->mr, registration);
}

static int register_buffer(struct fid *fid, const void *buffer, size_t size, uint64_t access, uint64_t offset,
                           uint64_t key, uint64_t flags, struct fid_mr **region, void *context)
{
    struct pcntr_domain *domain = registrar(fid);
    const struct fi_ops_mr *real = domain->registration.real;
    int result = PCNTR_INSIDE(real->reg(fid, buffer, size, access, offset, key, flags, region, context));
    return pcntr_domain_calls_itself(domain, PCNTR_CALLER()) ? result : tap_region(domain, result, region, flags);
}

static int register_vector(struct fid *fid, const struct iovec *parts, size_t count, uint64_t access, uint64_t offset,
                           uint64_t key, uint64_t flags, struct fid_mr **region, void *context)
{
    struct pcntr_domain *domain = registrar(fid);
    const struct fi_ops_mr *real = domain->registration.real;
    int result = PCNTR_INSIDE(real->regv(fid, parts, count, access, offset, key, flags, region, context));
    return pcntr_domain_calls_itself(domain, PCNTR_CALLER()) ? result : tap_region(domain, result, region, flags);
}

static int register_described(struct fid *fid, const struct fi_mr_attr *attributes, uint64_t flags,
                              struct fid_mr **region)
{
    struct pcntr_domain *domain = registrar(fid);
    int result = PCNTR_INSIDE(domain->registration.real->regattr(fid, attributes, flags, region));
    return pcntr_domain_calls_itself(domain, PCNTR_CALLER()) ? result : tap_region(domain, result, region, flags);
}

static int close_domain(struct fid *fid)
{
    struct pcntr_domain *domain = DOMAIN_OF(fid->ops, base);
    pcntr_domain_unsettle(domain, 1);
    int result = PCNTR_INSIDE(domain->base.real->close(fid));
    pcntr_lock();
    if (result == 0)
        pcntr_arrivals_domain_closed(domain);
    else
        domain->unsettled--;
    pcntr_unlock();
    return result;
}

/* The provider starts a triggered operation by itself, without a call through the endpoint's table. */
static int control_domain(struct fid *fid, int command, void *argument)
{
    const struct pcntr_domain *domain = DOMAIN_OF(fid->ops, base);
    const struct fi_deferred_work *work = command == FI_QUEUE_WORK ? argument : NULL;
    bool transfers = work && work->op_type >= FI_OP_READ && work->op_type <= FI_OP_COMPARE_ATOMIC;
    int result = PCNTR_INSIDE(domain->base.real->control(fid, command, argument));
    if (result == 0 && transfers) {
        pcntr_lock();
        pcntr_provenance_missed("the runtime queues triggered operations (FI_QUEUE_WORK)");
        pcntr_unlock();
    }
    return result;
}

static int open_extension(struct fid *fid, const char *name, uint64_t flags, void **calls, void *context)
{
    const struct pcntr_domain *domain = DOMAIN_OF(fid->ops, base);
    int result = PCNTR_INSIDE(domain->base.real->ops_open(fid, name, flags, calls, context));
    if (result == 0 && name && strcmp(name, "efa gda ops") == 0) {
        pcntr_lock();
        pcntr_provenance_missed("the runtime lets a GPU post operations to efa's queues");
        pcntr_unlock();
    }
    return result;
}

static int find_code(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    struct pcntr_domain *domain = argument;
    for (int index = 0; index < library->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[index];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && domain->code_start - start < segment->p_memsz) {
            domain->code_start = start;
            domain->code_end = start + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

/* A read of a counter can drive progress, even where the provider says FI_PROGRESS_AUTO, as psm3 does. */
static void choose_access(struct pcntr_domain *domain, const struct fi_info *info)
{
    const struct pcntr_provider *provider = &domain->provider;
    enum pcntr_fabric_mode mode = pcntr_settings()->fabric;
    bool is_direct = mode == PCNTR_FABRIC_DIRECT, is_safe = info->domain_attr->threading == FI_THREAD_SAFE;
    domain->progresses_by_itself = info->domain_attr->data_progress == FI_PROGRESS_AUTO;
    domain->may_enter = mode != PCNTR_FABRIC_PASSIVE;
    domain->may_read = is_direct || (domain->may_enter && pcntr_provider_is_listed(provider, PCNTR_SAFE_READ_COUNTERS));
    bool may_move_reads = domain->may_enter && pcntr_provider_is_listed(provider, PCNTR_SAFE_SPLIT_COUNTER);
    domain->may_split = may_move_reads && provider->hookable;
    domain->may_sum = may_move_reads && provider->always_safe && !provider->has_hooks &&
                      info->domain_attr->data_progress == FI_PROGRESS_MANUAL;
    bool harmless = domain->progresses_by_itself && pcntr_provider_is_listed(provider, PCNTR_SAFE_POLL_COUNTERS) &&
                    (is_safe || pcntr_provider_is_listed(provider, PCNTR_SAFE_RAISE_THREADING));
    domain->is_polled = is_direct || (domain->may_enter && harmless);
    domain->made_safe = domain->is_polled && !is_safe;
    domain->has_rma_events = info->caps & FI_RMA_EVENT;
}

static bool wrap_tables(struct pcntr_domain *domain, struct fid_domain *fid)
{
    if (!PCNTR_COPY_TABLE(domain->base, fid->fid.ops, ops_open) || !PCNTR_COPY_TABLE(domain->calls, fid->ops, srx_ctx))
        return false;
    PCNTR_WRAP(domain->base, close, close_domain);
    PCNTR_WRAP(domain->base, control, control_domain);
    PCNTR_WRAP(domain->base, ops_open, open_extension);
    PCNTR_WRAP(domain->calls, endpoint, open_endpoint);
    PCNTR_WRAP(domain->calls, scalable_ep, open_scalable);
#ifdef HAS_ENDPOINT2
    PCNTR_WRAP(domain->calls, endpoint2, open_endpoint2);
#endif
    PCNTR_WRAP(domain->calls, cq_open, open_queue);
    PCNTR_WRAP(domain->calls, cntr_open, open_counter);
    domain->fid = fid;
    fid->fid.ops = &domain->base.ops;
    fid->ops = &domain->calls.ops;
    if (PCNTR_COPY_TABLE(domain->registration, fid->mr, regattr)) {
        PCNTR_WRAP(domain->registration, reg, register_buffer);
        PCNTR_WRAP(domain->registration, regv, register_vector);
        PCNTR_WRAP(domain->registration, regattr, register_described);
        fid->mr = &domain->registration.ops;
    }
    return true;
}

int pcntr_domain_open(uint32_t version, uintptr_t provider_code, struct fi_info *info, struct fid_domain **result,
                      pcntr_domain_opener *open, void *arguments)
{
    struct pcntr_domain *domain = info && info->domain_attr ? pcntr_fabric_allocate(sizeof *domain) : NULL;
    if (!domain)
        return open(arguments);
    domain->provider = pcntr_provider_of(info, version);
    domain->code_start = provider_code;
    dl_iterate_phdr(find_code, domain);
    choose_access(domain, info);

    enum fi_threading asked = ask_for_safety(domain, info);
    int error = open(arguments);
    put_back(info, asked);
    if (error && domain->made_safe) {
        domain->made_safe = domain->is_polled = false;
        error = open(arguments);
    }
    bool untouchable = !domain->made_safe && pcntr_provider_needs_its_table(&domain->provider, info);
    if (!error && untouchable)
        pcntr_provenance_give_up("the tcp provider cannot be tapped in a domain with FI_THREAD_COMPLETION",
                                 "choose another provider, or set PCNTR_FABRIC to direct or off");
    if (error || untouchable || !wrap_tables(domain, *result)) {
        pcntr_free(domain);
        return error;
    }
    pcntr_lock();
    pcntr_arrivals_domain_opened(domain);
    pcntr_sends_join(&pcntr_libfabric_sends);
    pcntr_sources_note_domain(domain, info);
    pcntr_unlock();
    return 0;
}

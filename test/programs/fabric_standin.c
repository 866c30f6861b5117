/* A stand-in for libfabric, for the providers whose hardware the tests lack. Every operation aims at the caller's own
 * memory, and completes when a queue or a counter is next read. fi_fabric's provider name chooses the habits, and each
 * names the file under libfabric's prov/ that it follows. Closing the domain prints all that was asked of it. */
#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_trigger.h>
#include <stdbool.h>

#include "check.h"

/* libfabric fixes the signatures. NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define OK(call) CHECK_EQUAL(call, 0)

enum { MOST_PENDING = 256 };

struct queue {
    struct fid_cq fid;
    enum fi_cq_format format;
    struct fi_cq_msg_entry entries[MOST_PENDING];
    size_t count;
};

struct counter {
    struct fid_cntr fid;
    uint64_t done, failed, pending;
    bool has_error;
};

struct endpoint {
    struct fid_ep fid;
    struct queue *queue;
    struct counter *writes, *reads;
    bool is_silent;
    struct fid_ep *inner; /* the context of a scalable endpoint, or the core endpoint under lnx */
};

static const char *provider;
static struct fid_domain *core_domain;
static int threading, formats, counters, binds, reads, error_reads;

static bool provider_is(const char *prefix)
{
    return strncmp(provider, prefix, strlen(prefix)) == 0;
}

static void *make(size_t size, size_t kind, struct fi_ops *base)
{
    struct fid *fid = calloc(1, size);
    CHECK(fid);
    *fid = (struct fid){kind, NULL, base};
    return fid;
}

static int release(struct fid *fid)
{
    free(fid);
    return 0;
}

static ssize_t read_queue(struct fid_cq *fid, void *buffer, size_t count)
{
    struct queue *queue = (struct queue *)fid;
    size_t size = queue->format == FI_CQ_FORMAT_CONTEXT ? sizeof(struct fi_cq_entry) : sizeof *queue->entries, done = 0;
    for (; done < count && queue->count; done++)
        memcpy((char *)buffer + done * size, &queue->entries[--queue->count], size);
    return done ? (ssize_t)done : -FI_EAGAIN;
}

static struct fi_ops plain_base = {.size = sizeof plain_base, .close = release};
static struct fi_ops_cq first_reads = {.size = sizeof first_reads, .read = read_queue};
static struct fi_ops_cq later_reads = {.size = sizeof later_reads, .read = read_queue};

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **made, void *context)
{
    struct queue *queue = make(sizeof *queue, FI_CLASS_CQ, &plain_base);
    queue->format = attributes->format;
    formats += (int)attributes->format;
    /* opx/src/fi_opx_cq.c: no table until an endpoint is enabled. */
    queue->fid.ops = provider_is("opx") ? NULL : &first_reads;
    *made = &queue->fid;
    return 0;
}

/* psm3/src/psmx3_cntr.c: a read drives progress, although the domain says FI_PROGRESS_AUTO. */
static uint64_t read_counter(struct fid_cntr *fid)
{
    struct counter *counter = (struct counter *)fid;
    __atomic_fetch_add(&reads, 1, __ATOMIC_RELAXED);
    return __atomic_add_fetch(&counter->done, __atomic_exchange_n(&counter->pending, 0, __ATOMIC_SEQ_CST),
                              __ATOMIC_SEQ_CST);
}

/* The same file, and psm2's: reading the errors clears the flag that ends a wait. */
static uint64_t read_errors(struct fid_cntr *fid)
{
    struct counter *counter = (struct counter *)fid;
    error_reads++;
    counter->has_error = false;
    return counter->failed;
}

static int wait_for(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
    if (read_counter(fid) >= threshold)
        return 0;
    return ((struct counter *)fid)->has_error ? -FI_EAVAIL : -FI_ETIMEDOUT;
}

/* cxi/src/cxip_cntr.c gives a counter's address, and efa/src/efa_domain.c the queues' for a GPU. */
static int open_extension(struct fid *fid, const char *name, uint64_t flags, void **calls, void *context)
{
    *calls = fid->fclass == FI_CLASS_CNTR ? &((struct counter *)fid)->pending : NULL;
    return is(name, provider_is("cxi") ? "cxi_counter_ops" : "efa gda ops") ? 0 : -FI_EINVAL;
}

static int open_counter(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **made, void *context)
{
    static struct fi_ops base = {.size = sizeof base, .close = release, .ops_open = open_extension};
    static struct fi_ops_cntr calls = {
        .size = sizeof calls, .read = read_counter, .readerr = read_errors, .wait = wait_for};
    counters++;
    /* verbs/src/verbs_domain.c and lnx/src/lnx_domain.c have none. */
    if (provider_is("verbs") || provider_is("lnx"))
        return -FI_ENOSYS;
    *made = make(sizeof(struct counter), FI_CLASS_CNTR, &base);
    (*made)->ops = &calls;
    return 0;
}

/* A key other than 0 is refused at the target. */
static ssize_t post(struct fid_ep *fid, bool fetches, uint64_t flags, uint64_t key, void *context)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    struct counter *counter = fetches ? endpoint->reads : endpoint->writes;
    if (counter && key) {
        counter->failed++;
        counter->has_error = true;
    } else if (counter) {
        __atomic_fetch_add(&counter->pending, 1, __ATOMIC_SEQ_CST);
    }
    if (!endpoint->is_silent)
        endpoint->queue->entries[endpoint->queue->count++] = (struct fi_cq_msg_entry){context, flags, 0};
    return 0;
}

static struct fi_ops_rma later_transfers;

static ssize_t write_buffer(struct fid_ep *fid, const void *buffer, size_t size, void *descriptor, fi_addr_t peer,
                            uint64_t address, uint64_t key, void *context)
{
    struct fid_ep *core = ((struct endpoint *)fid)->inner;
    if (core)
        return fi_write(core, buffer, size, descriptor, peer, address, key, context);
    /* No provider that was read does this, but nothing in libfabric forbids it. */
    if (provider_is("fickle"))
        fid->rma = &later_transfers;
    memcpy((void *)address, buffer, size);
    return post(fid, false, FI_RMA | FI_WRITE, key, context);
}

static ssize_t fetch_and_add(struct fid_ep *fid, const void *buffer, size_t count, void *descriptor, void *result,
                             void *result_descriptor, fi_addr_t peer, uint64_t address, uint64_t key,
                             enum fi_datatype type, enum fi_op operation, void *context)
{
    struct fid_ep *core = ((struct endpoint *)fid)->inner;
    if (core)
        return fi_fetch_atomic(core, buffer, count, NULL, result, NULL, peer, address, key, type, operation, context);
    *(long *)result = __atomic_fetch_add((long *)address, *(const long *)buffer, __ATOMIC_RELAXED);
    /* psm3/src/psmx3_atomic.c and psm2's flag it as a write, and verbs/src/verbs_cq.c gives no direction. */
    uint64_t direction = provider_is("psm") ? FI_WRITE : provider_is("verbs") ? 0 : FI_READ;
    return post(fid, true, FI_ATOMIC | direction, key, context);
}

static struct fi_ops_rma refusals = {.size = sizeof refusals};
static struct fi_ops_rma transfers = {.size = sizeof transfers, .write = write_buffer};
static struct fi_ops_rma later_transfers = {.size = sizeof transfers, .write = write_buffer};
static struct fi_ops_atomic atomics = {.size = sizeof atomics, .readwrite = fetch_and_add};

static int bind_to(struct fid *fid, struct fid *bound, uint64_t flags)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    binds++;
    if (endpoint->inner)
        return fi_ep_bind(endpoint->inner, bound, flags);
    if (bound->fclass == FI_CLASS_CQ) {
        endpoint->queue = (struct queue *)bound;
        endpoint->is_silent = flags & FI_SELECTIVE_COMPLETION;
        return 0;
    }
    endpoint->writes = flags & FI_WRITE ? (struct counter *)bound : endpoint->writes;
    endpoint->reads = flags & FI_READ ? (struct counter *)bound : endpoint->reads;
    return 0;
}

static int control(struct fid *fid, int command, void *argument)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    /* cxi/src/cxip_ep.c and psm3/src/psmx3_ep.c: an alias is a copy, with the same tables. */
    if (command == FI_ALIAS) {
        const struct fi_alias *alias = argument;
        struct endpoint *copy = make(sizeof *copy, FI_CLASS_EP, NULL);
        *copy = *endpoint;
        copy->is_silent = endpoint->is_silent && !(alias->flags & FI_COMPLETION);
        *alias->fid = &copy->fid.fid;
        return 0;
    }
    /* opx/src/fi_opx_ep.c and cxi/src/cxip_ep.c choose the tables at enable. */
    if (provider_is("opx") || provider_is("cxi")) {
        endpoint->fid.rma = &transfers;
        endpoint->fid.atomic = &atomics;
    }
    /* So does opx for the queue, each time, and efa/src/efa_base_ep.c for an endpoint that has a counter. */
    if (provider_is("opx") || (provider_is("efa") && endpoint->writes))
        endpoint->queue->fid.ops = &later_reads;
    return 0;
}

static int close_endpoint(struct fid *fid)
{
    struct fid_ep *inner = ((struct endpoint *)fid)->inner;
    if (fid->fclass == FI_CLASS_SEP)
        free(inner);
    else if (inner)
        OK(fi_close(&inner->fid));
    return release(fid);
}

static struct fi_ops endpoint_base = {
    .size = sizeof endpoint_base, .close = close_endpoint, .bind = bind_to, .control = control};

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **made, void *context)
{
    struct endpoint *endpoint = make(sizeof *endpoint, FI_CLASS_EP, &endpoint_base);
    endpoint->fid.rma = provider_is("opx") ? NULL : provider_is("cxi") ? &refusals : &transfers;
    endpoint->fid.atomic = provider_is("opx") || provider_is("cxi") ? NULL : &atomics;
    *made = &endpoint->fid;
    return core_domain && domain != core_domain ? fi_endpoint(core_domain, info, &endpoint->inner, NULL) : 0;
}

/* psm3/src/psmx3_ep.c and psm2's: one object is the transmit and the receive context, and outlives their closing. */

static int keep(struct fid *fid)
{
    return 0;
}

static int give_sender(struct fid_ep *fid, int index, struct fi_tx_attr *attributes, struct fid_ep **made,
                       void *context)
{
    *made = ((struct endpoint *)fid)->inner;
    return 0;
}

static int give_receiver(struct fid_ep *fid, int index, struct fi_rx_attr *attr, struct fid_ep **made, void *context)
{
    return give_sender(fid, index, NULL, made, context);
}

static int open_scalable(struct fid_domain *domain, struct fi_info *info, struct fid_ep **made, void *context)
{
    static struct fi_ops context_base = {
        .size = sizeof context_base, .close = keep, .bind = bind_to, .control = control};
    static struct fi_ops_ep calls = {.size = sizeof calls, .tx_ctx = give_sender, .rx_ctx = give_receiver};
    struct endpoint *scalable = make(sizeof *scalable, FI_CLASS_SEP, &endpoint_base);
    scalable->fid.ops = &calls;
    open_endpoint(domain, info, &scalable->inner, NULL);
    scalable->inner->fid.ops = &context_base;
    *made = &scalable->fid;
    return 0;
}

/* cxi/src/cxip_dom.c: deferred work starts without a call through the endpoint's table. */
static int queue_work(struct fid *fid, int command, void *argument)
{
    const struct fi_deferred_work *work = argument;
    return work->op_type == FI_OP_WRITE ? (int)post(work->op.rma->ep, false, FI_RMA | FI_WRITE, 0, NULL) : 0;
}

static int close_domain(struct fid *fid)
{
    printf("threading %d, formats %d, counters %d, binds %d, reads %d, error reads %d\n", threading, formats, counters,
           binds, reads, error_reads);
    return release(fid);
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **made, void *context)
{
    static struct fi_ops base = {
        .size = sizeof base, .close = close_domain, .control = queue_work, .ops_open = open_extension};
    static struct fi_ops_domain calls = {.size = sizeof calls,
                                         .cq_open = open_queue,
                                         .endpoint = open_endpoint,
                                         .scalable_ep = open_scalable,
                                         .cntr_open = open_counter};
    *made = make(sizeof **made, FI_CLASS_DOMAIN, &base);
    (*made)->ops = &calls;
    threading = info->domain_attr->threading;
    /* lnx/src/lnx_domain.c opens its core providers through libfabric's own entry points, and so through the tap's. */
    if (provider_is("lnx") && made != &core_domain) {
        static struct fid_fabric *core;
        OK(fi_fabric(info->fabric_attr, &core, NULL));
        OK(fi_domain(core, info, &core_domain, NULL));
    }
    return 0;
}

uint32_t fi_version(void)
{
    return FI_VERSION(2, 6);
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **made, void *context)
{
    static struct fi_ops_fabric calls = {.size = sizeof calls, .domain = open_domain};
    provider = attributes->prov_name;
    *made = make(sizeof **made, FI_CLASS_FABRIC, &plain_base);
    (*made)->ops = &calls;
    return 0;
}

/* NOLINTEND(misc-unused-parameters) */

/* One libfabric endpoint, set up in the manner of one of the runtimes, for the tap's tests and its benchmark. */
#ifndef TEST_FABRIC_LINK_H
#define TEST_FABRIC_LINK_H

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#include "check.h"

#define OK(call) CHECK_EQUAL(call, 0)

/*   sandia    a counter each for writes, reads and remote writes, and a queue that gets only what is asked for
 *   joint     one counter for reads and writes, as MPICH has
 *   queue     no counter, and a queue of bare contexts, as Open MPI has
 *   scalable  the same, on the contexts of a scalable endpoint
 *   late      a queue that gets everything, and counters bound after the endpoint was enabled
 */
struct link {
    const char *style;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *peers;
    struct fid_cq *queue;
    struct fid_ep *named, *sender, *receiver;
    struct fid_cntr *writes, *reads, *arrivals;
    struct fid_mr *region;
    long memory[64];
    fi_addr_t peer;
    uint64_t address, key;
    long issued, reported, failed;
    uintptr_t context_sum; /* of the entries that the queue gave */
};

struct card {
    char name[128];
    uint64_t address, key;
};

static inline int is_selective(const struct link *link)
{
    return is(link->style, "sandia") || is(link->style, "joint");
}

static inline struct fid_cntr *open_counter(struct link *link)
{
    struct fid_cntr *counter;
    struct fi_cntr_attr attributes = {.events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_UNSPEC};
    OK(fi_cntr_open(link->domain, &attributes, &counter, NULL));
    return counter;
}

static inline void bind_counters(struct link *link)
{
    link->writes = open_counter(link);
    if (is(link->style, "joint")) {
        OK(fi_ep_bind(link->sender, &link->writes->fid, FI_READ | FI_WRITE));
        return;
    }
    link->reads = open_counter(link);
    OK(fi_ep_bind(link->sender, &link->writes->fid, FI_WRITE));
    OK(fi_ep_bind(link->sender, &link->reads->fid, FI_READ));
}

static inline void open_endpoint(struct link *link)
{
    if (is(link->style, "scalable")) {
        link->info->ep_attr->tx_ctx_cnt = link->info->ep_attr->rx_ctx_cnt = 1;
        OK(fi_scalable_ep(link->domain, link->info, &link->named, NULL));
        OK(fi_scalable_ep_bind(link->named, &link->peers->fid, 0));
        OK(fi_tx_context(link->named, 0, NULL, &link->sender, NULL));
        OK(fi_rx_context(link->named, 0, NULL, &link->receiver, NULL));
        OK(fi_ep_bind(link->sender, &link->queue->fid, FI_TRANSMIT));
        OK(fi_ep_bind(link->receiver, &link->queue->fid, FI_RECV));
        OK(fi_enable(link->sender));
        OK(fi_enable(link->receiver));
        OK(fi_enable(link->named));
        return;
    }
    OK(fi_endpoint(link->domain, link->info, &link->named, NULL));
    link->sender = link->named;
    OK(fi_ep_bind(link->sender, &link->peers->fid, 0));
    OK(fi_ep_bind(link->sender, &link->queue->fid,
                  FI_TRANSMIT | FI_RECV | (is_selective(link) ? FI_SELECTIVE_COMPLETION : 0)));
    /* Sandia's default context binds its counters to an endpoint that is already enabled. */
    int is_sockets = is(link->info->fabric_attr->prov_name, "sockets");
    int afterwards = is(link->style, "late") || (is(link->style, "sandia") && is_sockets);
    if (is(link->style, "sandia"))
        link->arrivals = open_counter(link);
    if (link->arrivals && !is_sockets)
        OK(fi_ep_bind(link->sender, &link->arrivals->fid, FI_REMOTE_WRITE));
    if (is_selective(link) && !afterwards)
        bind_counters(link);
    OK(fi_enable(link->sender));
    if (afterwards)
        bind_counters(link);
}

/* The provider is the one that FI_PROVIDER names. Returns what a peer needs to reach this link. */
static inline struct card open_link(struct link *link, const char *style, enum fi_progress progress,
                                    enum fi_threading threading, uint64_t capabilities)
{
    *link = (struct link){.style = style};
    struct fi_info *hints = fi_allocinfo();
    CHECK(hints);
    hints->caps = capabilities;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->domain_attr->threading = threading;
    hints->domain_attr->data_progress = progress;
    OK(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &link->info));
    fi_freeinfo(hints);
    OK(fi_fabric(link->info->fabric_attr, &link->fabric, NULL));
    OK(fi_domain(link->fabric, link->info, &link->domain, NULL));
    CHECK_EQUAL(link->info->domain_attr->threading, threading);
    OK(fi_av_open(link->domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &link->peers, NULL));
    OK(fi_cq_open(link->domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &link->queue, NULL));
    open_endpoint(link);
    OK(fi_mr_reg(link->domain, link->memory, sizeof link->memory, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0,
                 &link->region, NULL));
    if (link->arrivals && is(link->info->fabric_attr->prov_name, "sockets"))
        OK(fi_mr_bind(link->region, &link->arrivals->fid, FI_REMOTE_WRITE));

    struct card card = {.address = link->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)link->memory : 0,
                        .key = fi_mr_key(link->region)};
    size_t size = sizeof card.name;
    OK(fi_getname(&link->named->fid, card.name, &size));
    return card;
}

static inline void meet(struct link *link, const struct card *peer)
{
    CHECK_EQUAL(fi_av_insert(link->peers, peer->name, 1, &link->peer, 0, NULL), 1);
    link->address = peer->address;
    link->key = peer->key;
}

static inline void poll_link(struct link *link)
{
    struct fi_cq_entry entries[16];
    ssize_t count = fi_cq_read(link->queue, entries, 16);
    struct fi_cq_err_entry error = {0};
    if (count == -FI_EAVAIL && fi_cq_readerr(link->queue, &error, 0) == 1)
        link->failed++;
    for (ssize_t index = 0; index < count; index++, link->reported++)
        link->context_sum += (uintptr_t)entries[index].op_context;
}

/* Retries while the provider refuses the operation. One that is `silent` puts no entry in the queue. */
#define ISSUE(link, silent, call)                                                                                      \
    do {                                                                                                               \
        ssize_t outcome;                                                                                               \
        while ((outcome = (call)) == -FI_EAGAIN)                                                                       \
            poll_link(link);                                                                                           \
        OK(outcome);                                                                                                   \
        (link)->issued += (link)->writes || !(silent);                                                                 \
    } while (0)

static inline long completed(const struct link *link)
{
    if (!link->writes)
        return link->reported + link->failed;
    uint64_t done = fi_cntr_read(link->writes) + (link->reads ? fi_cntr_read(link->reads) : 0);
    return (long)done + link->failed;
}

static inline void complete(struct link *link)
{
    do
        poll_link(link);
    while (completed(link) < link->issued);
}

/* Every close must succeed, whatever the tap has bound to these objects. */
static inline void close_link(struct link *link)
{
    if (link->receiver) {
        OK(fi_close(&link->sender->fid));
        OK(fi_close(&link->receiver->fid));
    }
    OK(fi_close(&link->named->fid));
    OK(fi_close(&link->region->fid));
    struct fid_cntr *counters[] = {link->writes, link->reads, link->arrivals};
    for (int index = 0; index < 3; index++)
        if (counters[index])
            OK(fi_close(&counters[index]->fid));
    OK(fi_close(&link->queue->fid));
    OK(fi_close(&link->peers->fid));
    OK(fi_close(&link->domain->fid));
    OK(fi_close(&link->fabric->fid));
    fi_freeinfo(link->info);
}

#endif

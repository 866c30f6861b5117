#include "fabric/libfabric/endpoint_calls.h"

#include "base/memory.h"
#include "fabric/libfabric/binding.h"
#include "fabric/libfabric/completions.h"
#include "fabric/libfabric/messages.h"
#include "fabric/libfabric/transfers.h"

#define ENDPOINT_OF(fid) PCNTR_RECORD_OF((fid)->ops, pcntr_endpoint, base)

static void wrap_tables(struct pcntr_endpoint *endpoint)
{
    if (pcntr_endpoint_has_tables(endpoint))
        pcntr_transfers_tap(endpoint);
    if (endpoint->is_enabled)
        pcntr_messages_tap(endpoint);
    pcntr_queue_wrap_reads(endpoint->queue);
    pcntr_queue_wrap_reads(endpoint->receive_queue);
}

/* These two enclose a call in which the provider may replace the tables of the endpoint or of its queues. */

static void begin_change(struct pcntr_endpoint *endpoint)
{
    pcntr_lock();
    if (pcntr_endpoint_has_tables(endpoint))
        pcntr_endpoint_check_tables(endpoint);
    endpoint->domain->unsettled++;
    pcntr_unlock();
}

static void end_change(struct pcntr_endpoint *endpoint)
{
    wrap_tables(endpoint);
    pcntr_domain_unsettle(endpoint->domain, -1);
}

static void note_operation_flags(struct pcntr_endpoint *endpoint, uint64_t flags)
{
    endpoint->operation_flags = flags;
    endpoint->is_silent = endpoint->is_selective && !(flags & FI_COMPLETION);
}

static int bind_object(struct pcntr_endpoint *endpoint, struct fid *bound, uint64_t flags)
{
    struct pcntr_event_counter *counter = pcntr_counter_of(bound);
    if (counter && endpoint->fid->fid.fclass != FI_CLASS_SEP) {
        pcntr_endpoint_unsettle(endpoint, true);
        int result = pcntr_bind_counter(endpoint, counter, flags);
        pcntr_endpoint_unsettle(endpoint, !endpoint->is_enabled && pcntr_endpoint_has_transfers(endpoint));
        return result;
    }
    int result = pcntr_bind_directly(endpoint, bound, flags);
    if (result == 0 && bound->fclass == FI_CLASS_CNTR)
        endpoint->counted_events |= flags;
    struct pcntr_queue *queue = result == 0 ? pcntr_queue_of(bound) : NULL;
    if (queue && flags & FI_RECV)
        endpoint->receive_queue = queue;
    if (queue && flags & FI_TRANSMIT) {
        endpoint->queue = queue;
        endpoint->is_selective = flags & FI_SELECTIVE_COMPLETION;
        note_operation_flags(endpoint, endpoint->operation_flags);
    }
    return result;
}

static int bind_to(struct fid *fid, struct fid *bound, uint64_t flags)
{
    struct pcntr_endpoint *endpoint = ENDPOINT_OF(fid);
    if (fid != &endpoint->fid->fid || pcntr_domain_calls_itself(endpoint->domain, PCNTR_CALLER()))
        return endpoint->base.real->bind(fid, bound, flags);
    begin_change(endpoint);
    int result = bind_object(endpoint, bound, flags);
    end_change(endpoint);
    return result;
}

static int enable(struct pcntr_endpoint *endpoint, void *argument)
{
    bool is_first = !endpoint->is_enabled;
    pcntr_endpoint_unsettle(endpoint, true);
    if (is_first)
        pcntr_bind_own_counters(endpoint);
    int result = PCNTR_INSIDE(endpoint->base.real->control(&endpoint->fid->fid, FI_ENABLE, argument));
    endpoint->is_enabled = endpoint->is_enabled || result == 0;
    pcntr_endpoint_unsettle(endpoint, !endpoint->is_enabled && pcntr_endpoint_has_transfers(endpoint));
    if (result != 0)
        return result;
    if (is_first && endpoint->follower)
        pcntr_queue_follow(endpoint->receive_queue, endpoint->follower);
    pcntr_lock();
    if (pcntr_endpoint_issues(endpoint))
        pcntr_completions_join(endpoint);
    if (endpoint->account && !endpoint->account->common.maker)
        pcntr_account_in_use(&endpoint->account->common);
    pcntr_unlock();
    return 0;
}

/* An alias shares its endpoint's tables, so the tap cannot tell their operations apart. If only one of the two asks for
 * queue entries, the tap does not know which operations will get one. */
static void note_alias(struct pcntr_endpoint *endpoint, uint64_t flags)
{
    if (!endpoint->is_selective || !(flags & FI_TRANSMIT) || !((flags ^ endpoint->operation_flags) & FI_COMPLETION))
        return;
    pcntr_lock();
    pcntr_completions_join(endpoint);
    if (endpoint->account)
        endpoint->account->hears_queue = false;
    pcntr_unlock();
}

static int control(struct fid *fid, int command, void *argument)
{
    struct pcntr_endpoint *endpoint = ENDPOINT_OF(fid);
    if (fid != &endpoint->fid->fid || pcntr_domain_calls_itself(endpoint->domain, PCNTR_CALLER()))
        return PCNTR_INSIDE(endpoint->base.real->control(fid, command, argument));
    begin_change(endpoint);
    bool enables = command == FI_ENABLE && fid->fclass != FI_CLASS_SEP;
    int result =
        enables ? enable(endpoint, argument) : PCNTR_INSIDE(endpoint->base.real->control(fid, command, argument));
    if (result == 0 && command == FI_SETOPSFLAG && *(const uint64_t *)argument & FI_TRANSMIT)
        note_operation_flags(endpoint, *(const uint64_t *)argument);
    if (result == 0 && command == FI_ALIAS && pcntr_endpoint_issues(endpoint))
        note_alias(endpoint, ((const struct fi_alias *)argument)->flags);
    end_change(endpoint);
    return result;
}

/* A context of psm2 or psm3 outlives its close, and can be handed out again. So it gets its own tables back first. */
static int really_close(struct pcntr_endpoint *endpoint)
{
    struct fid_ep *fid = endpoint->fid;
    if (fid->rma == &endpoint->rma.ops && pcntr_endpoint_has_tables(endpoint))
        fid->rma = endpoint->rma.real;
    if (fid->atomic == &endpoint->atomic.ops && pcntr_endpoint_has_tables(endpoint))
        fid->atomic = endpoint->atomic.real;
    pcntr_messages_untap(endpoint);
    fid->fid.ops = endpoint->base.real;
    int result = PCNTR_INSIDE(fi_close(&fid->fid));
    if (result != 0)
        fid->fid.ops = &endpoint->base.ops;
    return result;
}

static int close_endpoint(struct fid *fid)
{
    struct pcntr_endpoint *endpoint = ENDPOINT_OF(fid);
    /* An alias is a copy of the endpoint, tables and all. */
    if (fid != &endpoint->fid->fid)
        return endpoint->base.real->close(fid);
    if (endpoint->handles > 1) {
        endpoint->handles--;
        return PCNTR_INSIDE(endpoint->base.real->close(fid));
    }
    begin_change(endpoint);
    pcntr_endpoint_unsettle(endpoint, false);
    if (endpoint->follower)
        pcntr_queue_unfollow(endpoint->receive_queue, endpoint->follower);
    int result = really_close(endpoint);
    if (result != 0) {
        end_change(endpoint);
        return result;
    }
    for (int index = 0; index < PCNTR_OWN_COUNTERS && endpoint->own[index]; index++)
        fi_close(&endpoint->own[index]->fid->fid);
    pcntr_lock();
    if (endpoint->account)
        pcntr_completions_leave(endpoint);
    endpoint->domain->unsettled--;
    pcntr_unlock();
    pcntr_free(endpoint);
    return 0;
}

static int open_sender(struct fid_ep *fid, int index, struct fi_tx_attr *attributes, struct fid_ep **made,
                       void *context)
{
    const struct pcntr_endpoint *parent = PCNTR_RECORD_OF(fid->ops, pcntr_endpoint, calls);
    int result = PCNTR_INSIDE(parent->calls.real->tx_ctx(fid, index, attributes, made, context));
    if (result == 0 && pcntr_fabric_depth == 0)
        pcntr_endpoint_tap(parent->domain, *made, parent->capabilities,
                           attributes ? attributes->op_flags : parent->operation_flags);
    return result;
}

static int open_receiver(struct fid_ep *fid, int index, struct fi_rx_attr *attributes, struct fid_ep **made,
                         void *context)
{
    const struct pcntr_endpoint *parent = PCNTR_RECORD_OF(fid->ops, pcntr_endpoint, calls);
    int result = PCNTR_INSIDE(parent->calls.real->rx_ctx(fid, index, attributes, made, context));
    if (result == 0 && pcntr_fabric_depth == 0)
        pcntr_endpoint_tap(parent->domain, *made, parent->capabilities, 0);
    return result;
}

void pcntr_endpoint_tap(struct pcntr_domain *domain, struct fid_ep *fid, uint64_t capabilities,
                        uint64_t operation_flags)
{
    /* psm2 and psm3 give the same object as a transmit and as a receive context. */
    if (fid->fid.ops && fid->fid.ops->close == close_endpoint) {
        struct pcntr_endpoint *known = ENDPOINT_OF(&fid->fid);
        known->handles++;
        note_operation_flags(known, known->operation_flags | operation_flags);
        return;
    }
    struct pcntr_endpoint *endpoint = pcntr_fabric_allocate(sizeof *endpoint);
    if (!endpoint || !PCNTR_COPY_TABLE(endpoint->base, fid->fid.ops, ops_open)) {
        pcntr_free(endpoint);
        return;
    }
    endpoint->fid = fid;
    endpoint->domain = domain;
    endpoint->handles = 1;
    endpoint->capabilities = capabilities;
    endpoint->operation_flags = operation_flags;
    PCNTR_WRAP(endpoint->base, close, close_endpoint);
    PCNTR_WRAP(endpoint->base, bind, bind_to);
    PCNTR_WRAP(endpoint->base, control, control);
    fid->fid.ops = &endpoint->base.ops;
    wrap_tables(endpoint);
    if (fid->fid.fclass == FI_CLASS_SEP && PCNTR_COPY_TABLE(endpoint->calls, fid->ops, rx_ctx)) {
        PCNTR_WRAP(endpoint->calls, tx_ctx, open_sender);
        PCNTR_WRAP(endpoint->calls, rx_ctx, open_receiver);
        fid->ops = &endpoint->calls.ops;
    }
}

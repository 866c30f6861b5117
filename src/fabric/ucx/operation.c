#include "fabric/ucx/operation.h"

#include "fabric/ucx/lanes.h"

/* The struct of parameters grows from version to version, so a call with any other bit cannot be copied. */
#define KNOWN_ATTRIBUTES                                                                                               \
    (UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_FLAGS | \
     UCP_OP_ATTR_FIELD_REPLY_BUFFER | UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FIELD_MEMH |                         \
     UCP_OP_ATTR_FLAG_NO_IMM_CMPL | UCP_OP_ATTR_FLAG_FAST_CMPL | UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL |                     \
     UCP_OP_ATTR_FLAG_MULTI_SEND)

PCNTR_THREAD_LOCAL uintptr_t pcntr_ucx_outer;

static ucp_send_nbx_callback_t own_callback(struct pcntr_ucx_operation *operation, ucp_send_nbx_callback_t runtimes)
{
    bool is_allowed = operation->handle && operation->handle->worker->takes_callbacks;
    ucp_send_nbx_callback_t own = is_allowed ? pcntr_ucx_callback_for(runtimes) : NULL;
    operation->has_callback = own;
    return own;
}

const ucp_request_param_t *pcntr_ucx_parameters(struct pcntr_ucx_operation *operation,
                                                const ucp_request_param_t *runtimes, ucp_request_param_t *copy)
{
    uint32_t mask = runtimes->op_attr_mask;
    operation->has_own_request = mask & UCP_OP_ATTR_FIELD_REQUEST;
    if (mask & ~KNOWN_ATTRIBUTES)
        return runtimes;
    ucp_send_nbx_callback_t own = own_callback(operation, mask & UCP_OP_ATTR_FIELD_CALLBACK ? runtimes->cb.send : NULL);
    if (!own)
        return runtimes;
    /* A runtime that was built against an older UCX has a shorter struct. */
    memcpy(copy, runtimes, offsetof(ucp_request_param_t, memory_type));
    if (mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE)
        copy->memory_type = runtimes->memory_type;
    if (mask & UCP_OP_ATTR_FIELD_MEMH)
        copy->memh = runtimes->memh;
    copy->op_attr_mask = mask | UCP_OP_ATTR_FIELD_CALLBACK;
    copy->cb.send = own;
    return copy;
}

/* UCX itself calls a callback of the older type as one of the newer, which has one more argument. */
ucp_send_callback_t pcntr_ucx_callback(struct pcntr_ucx_operation *operation, ucp_send_callback_t runtimes)
{
    ucp_send_nbx_callback_t own = own_callback(operation, (ucp_send_nbx_callback_t)(void (*)(void))runtimes);
    return own ? (ucp_send_callback_t)(void (*)(void))own : runtimes;
}

static void count_send(struct pcntr_ucx_handle *endpoint, uint64_t bytes)
{
    if (PCNTR_UNLIKELY(PCNTR_LOAD(endpoint->lanes)))
        pcntr_ucx_lanes_used(endpoint);
    pcntr_sends_issued(&pcntr_ucx_sends, bytes);
}

static void count_transfer(struct pcntr_ucx_handle *endpoint, enum pcntr_ucx_kind kind, uint64_t bytes)
{
    struct pcntr_ucx_worker *worker = endpoint->worker;
    uint64_t epoch = PCNTR_LOAD(worker->epoch);
    if (PCNTR_LOAD(endpoint->epoch) != epoch) {
        if (PCNTR_UNLIKELY(PCNTR_LOAD(worker->needs_name)))
            pcntr_ucx_worker_name(worker);
        if (PCNTR_UNLIKELY(PCNTR_LOAD(endpoint->lanes)))
            pcntr_ucx_lanes_used(endpoint);
        /* Of the threads that get here at once, the first clears it. */
        uint64_t stale = PCNTR_LOAD(endpoint->unflushed);
        if (!worker->is_shared)
            endpoint->epoch = epoch, endpoint->unflushed = 0;
        else if (__atomic_exchange_n(&endpoint->epoch, epoch, __ATOMIC_ACQ_REL) != epoch)
            __atomic_fetch_sub(&endpoint->unflushed, stale, __ATOMIC_RELAXED);
    }
    if (PCNTR_UNLIKELY(bytes == PCNTR_UNKNOWN)) {
        pcntr_lock();
        pcntr_provenance_missed("the runtime gave UCX a read or write whose size pcntr cannot tell");
        pcntr_unlock();
        bytes = 0;
    }
    pcntr_ucx_count(worker, PCNTR_SUM_BYTES + kind, bytes);
    pcntr_ucx_count(worker, PCNTR_SUM_ISSUED + kind, 1);
    if (kind == PCNTR_UCX_WRITE && worker->is_shared)
        __atomic_fetch_add(&endpoint->unflushed, 1, __ATOMIC_RELEASE);
    else if (kind == PCNTR_UCX_WRITE)
        endpoint->unflushed++;
}

static bool is_refusal(ucs_status_t status)
{
    return status == UCS_ERR_NO_RESOURCE || status == UCS_ERR_INVALID_PARAM || status == UCS_ERR_UNSUPPORTED;
}

ucs_status_ptr_t pcntr_ucx_end(const struct pcntr_ucx_operation *operation, ucs_status_ptr_t result)
{
    if (!operation->handle || (UCS_PTR_IS_ERR(result) && is_refusal(UCS_PTR_STATUS(result))))
        return result;
    struct pcntr_ucx_worker *worker = operation->handle->worker;
    bool is_send = operation->kind == PCNTR_UCX_SEND;
    if (is_send)
        count_send(operation->handle, operation->amount);
    else if (operation->kind != PCNTR_UCX_FLUSH)
        count_transfer(operation->handle, operation->kind, operation->amount);

    if (!UCS_PTR_IS_PTR(result))
        pcntr_ucx_count_end(worker, operation->kind, operation->amount, result != NULL);
    else if (operation->has_callback)
        pcntr_ucx_follow(result, worker, operation->kind, operation->amount);
    else if (is_send && operation->has_own_request)
        pcntr_ucx_await_send(result);
    else if (is_send)
        pcntr_sends_miss_completions(&pcntr_ucx_sends);
    else
        PCNTR_STORE(worker->misses_completions, true);
    return result;
}

/* As a pointer, UCS_INPROGRESS looks like a request, and it has no callback. */
ucs_status_t pcntr_ucx_end_status(const struct pcntr_ucx_operation *operation, ucs_status_t status)
{
    pcntr_ucx_end(operation, UCS_STATUS_PTR(status));
    return status;
}

/* The steps of a wrapper: begin, put the tap's callback into the arguments, call UCX, and end with its result. Every
 * step does nothing for an operation that is not counted. A wrapper is compiled from them three times: for a favourite,
 * for another armed route, and for the rest. In the first two the compiler drops the checks. */
#ifndef PCNTR_UCX_OPERATION_H
#define PCNTR_UCX_OPERATION_H

#include "fabric/ucx/requests.h"
#include "fabric/ucx/routes.h"

/* How the tap learns the end of an operation that does not complete at once. */
enum pcntr_ucx_ending { PCNTR_UCX_UNSEEN, PCNTR_UCX_BY_CALLBACK, PCNTR_UCX_BY_OWN_REQUEST };

struct pcntr_ucx_operation {
    struct pcntr_ucx_route *route;
    enum pcntr_ucx_kind kind;
    enum pcntr_ucx_ending ending;
    uint64_t amount; /* its bytes. For a flush, the writes that it has claimed */
    uintptr_t key;
    bool is_counted;
    bool is_armed;
    bool is_favoured;
    bool is_offered;
    bool is_inner;        /* UCX made this call itself, for an older form that the tap has counted */
    bool takes_callbacks; /* as its worker does */
    bool may_be_unsized;  /* `amount` may be PCNTR_UNKNOWN */
};

/* `address` is the endpoint or the worker. */
PCNTR_INLINE struct pcntr_ucx_operation pcntr_ucx_begin(const void *address, enum pcntr_ucx_kind kind)
{
    struct pcntr_ucx_operation operation = {.kind = kind, .key = (uintptr_t)address + kind};
    if (pcntr_ucx_self.outer == operation.key) {
        pcntr_ucx_set_outer(0);
        operation.is_inner = true;
    } else if ((operation.route = pcntr_ucx_route_of(address, kind))) {
        operation.is_counted = true;
        operation.takes_callbacks = operation.route->share->worker->takes_callbacks;
    }
    return operation;
}

PCNTR_INLINE struct pcntr_ucx_operation pcntr_ucx_begin_armed(struct pcntr_ucx_route *route, const void *address,
                                                              enum pcntr_ucx_kind kind, bool is_favoured)
{
    return (struct pcntr_ucx_operation){.route = route,
                                        .kind = kind,
                                        .key = (uintptr_t)address + kind,
                                        .is_counted = true,
                                        .is_armed = true,
                                        .is_favoured = is_favoured,
                                        .takes_callbacks = true};
}

PCNTR_INLINE void pcntr_ucx_measure(struct pcntr_ucx_operation *operation, const void *buffer, size_t count,
                                    ucp_datatype_t datatype)
{
    if (PCNTR_LIKELY((datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG)) {
        operation->amount += count * (datatype >> UCP_DATATYPE_SHIFT);
    } else if (datatype == UCP_DATATYPE_IOV && (buffer || !count)) {
        for (size_t at = 0; at < count; at++)
            operation->amount += ((const ucp_dt_iov_t *)buffer)[at].length;
    } else {
        /* Only the runtime's own functions could tell. */
        operation->amount = PCNTR_UNKNOWN;
    }
    operation->may_be_unsized = true;
}

PCNTR_INLINE ucp_datatype_t pcntr_ucx_datatype(const ucp_request_param_t *parameters)
{
    return parameters->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE ? parameters->datatype : ucp_dt_make_contig(1);
}

PCNTR_INLINE ucp_send_nbx_callback_t pcntr_ucx_callback(struct pcntr_ucx_operation *operation,
                                                        ucp_send_nbx_callback_t runtimes)
{
    ucp_send_nbx_callback_t given = operation->is_counted ? pcntr_ucx_callback_for(runtimes) : NULL;
    if (!given)
        return runtimes;
    operation->ending = PCNTR_UCX_BY_CALLBACK;
    return given;
}

/* The struct of parameters grows from version to version, so a call with any other bit cannot be copied. */
#define PCNTR_UCX_KNOWN_ATTRIBUTES                                                                                     \
    (UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_FLAGS | \
     UCP_OP_ATTR_FIELD_REPLY_BUFFER | UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FIELD_MEMH |                         \
     UCP_OP_ATTR_FLAG_NO_IMM_CMPL | UCP_OP_ATTR_FLAG_FAST_CMPL | UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL |                     \
     UCP_OP_ATTR_FLAG_MULTI_SEND)

/* Returns what to give UCX in place of the runtime's parameters. */
PCNTR_INLINE const ucp_request_param_t *pcntr_ucx_parameters(struct pcntr_ucx_operation *operation,
                                                             const ucp_request_param_t *runtimes,
                                                             ucp_request_param_t *copy)
{
    uint32_t mask = runtimes->op_attr_mask;
    if (!operation->is_counted || !operation->takes_callbacks || mask & ~PCNTR_UCX_KNOWN_ATTRIBUTES) {
        operation->ending = mask & UCP_OP_ATTR_FIELD_REQUEST ? PCNTR_UCX_BY_OWN_REQUEST : PCNTR_UCX_UNSEEN;
        return runtimes;
    }
    /* Member by member: the runtime has just stored them, and a wider load would wait for those stores to finish. */
    const volatile ucp_request_param_t *each = runtimes;
    copy->op_attr_mask = mask | UCP_OP_ATTR_FIELD_CALLBACK;
    copy->flags = each->flags;
    copy->datatype = each->datatype;
    copy->user_data = each->user_data;
    copy->reply_buffer = each->reply_buffer;
    /* A runtime that was built against an older UCX has a shorter struct. */
    if (PCNTR_UNLIKELY(mask & (UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FIELD_MEMH))) {
        copy->memory_type = each->memory_type;
        if (mask & UCP_OP_ATTR_FIELD_MEMH)
            copy->memh = each->memh;
    }
    copy->cb.send = pcntr_ucx_callback(operation, mask & UCP_OP_ATTR_FIELD_CALLBACK ? each->cb.send : NULL);
    return copy;
}

/* For a call that sets no parameter, but perhaps the flag for fast completion. */
PCNTR_INLINE const ucp_request_param_t *pcntr_ucx_only_callback(struct pcntr_ucx_operation *operation, bool is_hurried)
{
    static const ucp_request_param_t both[] = {
        {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK, .cb.send = pcntr_ucx_callback_0},
        {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FLAG_FAST_CMPL, .cb.send = pcntr_ucx_callback_0}};
    operation->ending = PCNTR_UCX_BY_CALLBACK;
    return &both[is_hurried];
}

/* Makes parameters as UCX does of an older form's callback, which it calls with one more argument. The caller has set
 * the members that `mask` names. */
PCNTR_INLINE const ucp_request_param_t *pcntr_ucx_make_parameters(struct pcntr_ucx_operation *operation,
                                                                  ucp_send_callback_t runtimes, uint32_t mask,
                                                                  ucp_request_param_t *parameters)
{
    parameters->op_attr_mask = mask | UCP_OP_ATTR_FIELD_CALLBACK;
    parameters->cb.send = pcntr_ucx_callback(operation, (ucp_send_nbx_callback_t)(void (*)(void))runtimes);
    return parameters;
}

ucs_status_ptr_t pcntr_ucx_end_slowly(struct pcntr_ucx_route *route, enum pcntr_ucx_kind kind, uint64_t amount,
                                      enum pcntr_ucx_ending ending, ucs_status_ptr_t result);

/* For an operation that was complete and good when its call returned. False leaves it to the slow path. */
PCNTR_INLINE bool pcntr_ucx_count_at_once(const struct pcntr_ucx_operation *operation)
{
    struct pcntr_ucx_route *route = operation->route;
    enum pcntr_ucx_kind kind = operation->kind;
    uint64_t amount = operation->amount;
    struct pcntr_ucx_share *share = route->share;
    if (kind == PCNTR_UCX_FLUSH) {
        if (PCNTR_UNLIKELY(!share->worker))
            return false;
        pcntr_ucx_count(share->worker, PCNTR_SUM_DELIVERED, amount);
        return true;
    }
    if (kind == PCNTR_UCX_SEND) {
        pcntr_sums_part_add(&share->sends, PCNTR_WRITE, amount);
        return true;
    }
    if (PCNTR_UNLIKELY(pcntr_differs(&share->epoch, route->epoch))) {
        uint64_t epoch = PCNTR_LOAD(share->epoch);
        if (PCNTR_UNLIKELY(route->epoch < PCNTR_LOAD(share->first_epoch)))
            return false;
        pcntr_ucx_route_catch_up(route, epoch);
    }
    pcntr_sums_part_add(&share->transfers, (enum pcntr_direction)kind, amount);
    if (kind == PCNTR_UCX_WRITE)
        pcntr_add(&route->writes, 1);
    return true;
}

/* Before a favourite's call. With the bytes in memory, the wrapper keeps only the route across it. */
PCNTR_INLINE void pcntr_ucx_offer(struct pcntr_ucx_operation *operation)
{
    operation->is_offered = operation->is_favoured && !operation->may_be_unsized;
    if (operation->is_offered)
        operation->route->favour.offered[operation->kind] += operation->amount;
}

PCNTR_INLINE ucs_status_ptr_t pcntr_ucx_end_offered(const struct pcntr_ucx_operation *operation,
                                                    ucs_status_ptr_t result)
{
    struct pcntr_ucx_favour *favour = &operation->route->favour;
    struct pcntr_traffic *counted = &favour->transfers.at_once[operation->kind];
    uint64_t offered = favour->offered[operation->kind];
    if (PCNTR_UNLIKELY(result)) {
        favour->offered[operation->kind] = counted->bytes;
        return pcntr_ucx_end_slowly(operation->route, operation->kind, offered - counted->bytes, operation->ending,
                                    result);
    }
    PCNTR_STORE(counted->bytes, offered);
    pcntr_add(&counted->operations, 1);
    return result;
}

/* Counts the operation, unless UCX refused it, and returns the result as it is. */
PCNTR_INLINE ucs_status_ptr_t pcntr_ucx_end(const struct pcntr_ucx_operation *operation, ucs_status_ptr_t result)
{
    if (!operation->is_counted)
        return result;
    if (operation->is_offered)
        return pcntr_ucx_end_offered(operation, result);
    bool is_sized = !operation->may_be_unsized || operation->amount != PCNTR_UNKNOWN;
    if (PCNTR_LIKELY(operation->is_armed && !result && is_sized && pcntr_ucx_count_at_once(operation)))
        return result;
    return pcntr_ucx_end_slowly(operation->route, operation->kind, operation->amount, operation->ending, result);
}

/* As a pointer, UCS_INPROGRESS looks like a request, and it has no callback. */
PCNTR_INLINE ucs_status_t pcntr_ucx_end_status(const struct pcntr_ucx_operation *operation, ucs_status_t status)
{
    pcntr_ucx_end(operation, UCS_STATUS_PTR(status));
    return status;
}

#define PCNTR_UCX_LIST(...) __VA_ARGS__

/* Defines `function`, whose statements come last and have `operation`. `declared` is a list of parameters in
 * parentheses, and `passed` the same as arguments. */
#define PCNTR_UCX_STEPS(linkage, Result, function, address, kind, declared, passed, ...)                               \
    static __attribute__((noinline)) Result function##_slowly(PCNTR_UCX_LIST declared)                                 \
    {                                                                                                                  \
        struct pcntr_ucx_operation operation = pcntr_ucx_begin(address, kind);                                         \
        __VA_ARGS__;                                                                                                   \
    }                                                                                                                  \
    static __attribute__((noinline)) PCNTR_STARTS_LINE Result function##_by_table(PCNTR_UCX_LIST declared)             \
    {                                                                                                                  \
        struct pcntr_ucx_route *route;                                                                                 \
        if (PCNTR_UNLIKELY(!pcntr_ucx_find_armed(address, kind, &route)))                                              \
            return function##_slowly(PCNTR_UCX_LIST passed);                                                           \
        struct pcntr_ucx_operation operation = pcntr_ucx_begin_armed(route, address, kind, false);                     \
        __VA_ARGS__;                                                                                                   \
    }                                                                                                                  \
    linkage PCNTR_STARTS_LINE Result function(PCNTR_UCX_LIST declared)                                                 \
    {                                                                                                                  \
        struct pcntr_ucx_route *route;                                                                                 \
        if (PCNTR_UNLIKELY(!pcntr_ucx_find_favourite(address, kind, &route)))                                          \
            return function##_by_table(PCNTR_UCX_LIST passed);                                                         \
        struct pcntr_ucx_operation operation = pcntr_ucx_begin_armed(route, address, kind, true);                      \
        __VA_ARGS__;                                                                                                   \
    }

#define TAPPED(Result, name, ...) PCNTR_UCX_STEPS(WRAPPER(name), Result, wrap_##name, __VA_ARGS__)

/* These call UCX and end the operation. The first is for a newer form, which PARAMETERS(runtimes) gives the callback.
 * Where callbacks may be added, the tap builds an older form on it as UCX does, which spares the way through both. */
#define NEWER(name, ...)                                                                                               \
    __extension__({                                                                                                    \
        __attribute__((unused)) ucp_request_param_t copy;                                                              \
        pcntr_ucx_offer(&operation);                                                                                   \
        pcntr_ucx_end(&operation, (operation.takes_callbacks ? pcntr_ucx_newer.name : REAL_NB(name))(__VA_ARGS__));    \
    })
#define PARAMETERS(runtimes) pcntr_ucx_parameters(&operation, runtimes, &copy)

#define PCNTR_UCX_AS_OUTER(call)                                                                                       \
    __extension__({                                                                                                    \
        if (operation.is_counted || operation.is_inner)                                                                \
            pcntr_ucx_set_outer(operation.key);                                                                        \
        __auto_type older_result = (call);                                                                             \
        pcntr_ucx_set_outer(0);                                                                                        \
        older_result;                                                                                                  \
    })

#define OLDER(name, ...) pcntr_ucx_end(&operation, PCNTR_UCX_AS_OUTER(REAL_NB(name)(__VA_ARGS__)))
#define OLDER_STATUS(name, ...) pcntr_ucx_end_status(&operation, PCNTR_UCX_AS_OUTER(REAL(name)(__VA_ARGS__)))

#endif

/* The steps of a wrapper: begin, put the tap's callback into the arguments, call UCX, and end with its result. Every
 * step does nothing for an operation that is not counted. */
#ifndef PCNTR_UCX_OPERATION_H
#define PCNTR_UCX_OPERATION_H

#include "fabric/ucx/requests.h"

struct pcntr_ucx_operation {
    struct pcntr_ucx_handle *handle; /* NULL if it is not counted */
    enum pcntr_ucx_kind kind;
    uint64_t amount; /* its bytes, or PCNTR_UNKNOWN. For a flush, the writes that it has claimed */
    uintptr_t key;
    bool is_inner;     /* UCX made this call itself, for an older form that the tap has counted */
    bool has_callback; /* of the tap's */
    bool has_own_request;
};

/* UCX builds its older forms on the newer ones, and may call those through the tap. While a thread is on its way from
 * one to the other, this holds the operation's key. */
extern PCNTR_THREAD_LOCAL uintptr_t pcntr_ucx_outer;

#define PCNTR_UCX_OLDER(operation, call)                                                                               \
    __extension__({                                                                                                    \
        if ((operation)->handle || (operation)->is_inner)                                                              \
            pcntr_ucx_outer = (operation)->key;                                                                        \
        __auto_type older_result = (call);                                                                             \
        pcntr_ucx_outer = 0;                                                                                           \
        older_result;                                                                                                  \
    })

/* `address` is the endpoint or the worker. */
PCNTR_INLINE struct pcntr_ucx_operation pcntr_ucx_begin(const void *address, enum pcntr_ucx_kind kind)
{
    struct pcntr_ucx_operation operation = {.kind = kind, .key = (uintptr_t)address + kind};
    if (pcntr_ucx_outer == operation.key) {
        pcntr_ucx_outer = 0;
        operation.is_inner = true;
        return operation;
    }
    struct pcntr_ucx_handle *handle = pcntr_ucx_handle_of(address);
    if (handle->worker && (handle->worker->has_account || kind == PCNTR_UCX_SEND))
        operation.handle = handle;
    return operation;
}

/* These two return what to give UCX in place of the runtime's argument. */
const ucp_request_param_t *pcntr_ucx_parameters(struct pcntr_ucx_operation *operation,
                                                const ucp_request_param_t *runtimes, ucp_request_param_t *copy);
ucp_send_callback_t pcntr_ucx_callback(struct pcntr_ucx_operation *operation, ucp_send_callback_t runtimes);

/* These two count the operation, unless UCX refused it, and return the result as it is. */
ucs_status_ptr_t pcntr_ucx_end(const struct pcntr_ucx_operation *operation, ucs_status_ptr_t result);
ucs_status_t pcntr_ucx_end_status(const struct pcntr_ucx_operation *operation, ucs_status_t status);

/* PCNTR_UNKNOWN for a datatype whose size only the runtime's own functions could tell. */
PCNTR_INLINE uint64_t pcntr_ucx_bytes(const void *buffer, size_t count, ucp_datatype_t datatype)
{
    if ((datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG)
        return count * (datatype >> UCP_DATATYPE_SHIFT);
    if (datatype != UCP_DATATYPE_IOV || (count && !buffer))
        return PCNTR_UNKNOWN;
    uint64_t bytes = 0;
    for (size_t at = 0; at < count; at++)
        bytes += ((const ucp_dt_iov_t *)buffer)[at].length;
    return bytes;
}

PCNTR_INLINE ucp_datatype_t pcntr_ucx_datatype(const ucp_request_param_t *parameters)
{
    return parameters->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE ? parameters->datatype : ucp_dt_make_contig(1);
}

/* The bodies of the wrappers, by the form of the call. `start` gives the operation, and the rest are the arguments.
 * Among those, PARAMETERS stands for the runtime's `parameters`, and CALLBACK for its `callback`. */
#define PARAMETERS pcntr_ucx_parameters(&operation, parameters, &copy)
#define CALLBACK pcntr_ucx_callback(&operation, callback)

#define NBX_FORM(name, start, ...)                                                                                     \
    struct pcntr_ucx_operation operation = start;                                                                      \
    ucp_request_param_t copy;                                                                                          \
    return pcntr_ucx_end(&operation, REAL_NB(name)(__VA_ARGS__))

#define NB_FORM(name, start, ...)                                                                                      \
    struct pcntr_ucx_operation operation = start;                                                                      \
    return pcntr_ucx_end(&operation, PCNTR_UCX_OLDER(&operation, REAL_NB(name)(__VA_ARGS__)))

#define STATUS_FORM(name, start, ...)                                                                                  \
    struct pcntr_ucx_operation operation = start;                                                                      \
    return pcntr_ucx_end_status(&operation, PCNTR_UCX_OLDER(&operation, REAL(name)(__VA_ARGS__)))

#endif

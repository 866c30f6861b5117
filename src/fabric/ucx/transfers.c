#include "fabric/ucx/transfers.h"

#include "fabric/ucx/operation.h"

#define PLACE uint64_t address, ucp_rkey_h key

PCNTR_INLINE struct pcntr_ucx_operation begin(ucp_ep_h ep, enum pcntr_ucx_kind kind, uint64_t bytes)
{
    struct pcntr_ucx_operation operation = pcntr_ucx_begin(ep, kind);
    operation.amount = bytes;
    return operation;
}

#define WRITE(bytes) begin(ep, PCNTR_UCX_WRITE, bytes)
#define READ(bytes) begin(ep, PCNTR_UCX_READ, bytes)
#define BYTES pcntr_ucx_bytes(buffer, count, pcntr_ucx_datatype(parameters))

/* The fast path is for a put or get of plain bytes without a callback, on a worker that is not shared. */

static const ucp_request_param_t plain = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK, .cb.send = pcntr_ucx_callback_0};
static const ucp_request_param_t hurried = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FLAG_FAST_CMPL,
                                            .cb.send = pcntr_ucx_callback_0};

static __attribute__((noinline)) ucs_status_ptr_t
end_slowly(struct pcntr_ucx_handle *endpoint, enum pcntr_ucx_kind kind, uint64_t bytes, ucs_status_ptr_t result)
{
    struct pcntr_ucx_operation operation = {.handle = endpoint, .kind = kind, .amount = bytes, .has_callback = true};
    return pcntr_ucx_end(&operation, result);
}

PCNTR_INLINE ucs_status_ptr_t end_quickly(struct pcntr_ucx_handle *endpoint, enum pcntr_ucx_kind kind, uint64_t bytes,
                                          ucs_status_ptr_t result)
{
    struct pcntr_ucx_worker *worker = endpoint->quick;
    if (PCNTR_UNLIKELY(result || pcntr_differs(&worker->epoch, endpoint->epoch)))
        return end_slowly(endpoint, kind, bytes, result);
    uint64_t *cells = worker->account.sums.owners;
    pcntr_add(&cells[PCNTR_SUM_BYTES + kind], bytes);
    pcntr_add(&cells[PCNTR_SUM_ISSUED + kind], 1);
    pcntr_add(&cells[PCNTR_SUM_DONE + kind], 1);
    if (kind == PCNTR_UCX_WRITE)
        pcntr_add(&endpoint->unflushed, 1);
    return result;
}

/* What UCX's implicit forms do with the result of the _nbx form, except that the callback stays. */
PCNTR_INLINE ucs_status_t let_go(ucs_status_ptr_t result)
{
    if (PCNTR_LIKELY(!UCS_PTR_IS_PTR(result)))
        return UCS_PTR_STATUS(result);
    REAL(ucp_request_release)(result);
    return UCS_INPROGRESS;
}

static __typeof__(&ucp_put_nbx) real_put;
static __typeof__(&ucp_get_nbx) real_get;

void pcntr_ucx_transfers_prepare(void)
{
    real_put = REAL_NB(ucp_put_nbx);
    real_get = REAL_NB(ucp_get_nbx);
}

/* The four forms of a put or a get: with parameters, implicit, with a callback, and blocking. */
#define FORMS(verb, KIND, Buffer)                                                                                      \
    static __attribute__((noinline)) ucs_status_ptr_t verb##_slowly(ucp_ep_h ep, Buffer buffer, size_t count, PLACE,   \
                                                                    const ucp_request_param_t *parameters)             \
    {                                                                                                                  \
        NBX_FORM(ucp_##verb##_nbx, KIND(BYTES), ep, buffer, count, address, key, PARAMETERS);                          \
    }                                                                                                                  \
                                                                                                                       \
    WRAPPER(ucp_##verb##_nbx)                                                                                          \
    ucs_status_ptr_t wrap_ucp_##verb##_nbx(ucp_ep_h ep, Buffer buffer, size_t count, PLACE,                            \
                                           const ucp_request_param_t *parameters)                                      \
    {                                                                                                                  \
        struct pcntr_ucx_handle *endpoint = pcntr_ucx_handle_of(ep);                                                   \
        uint32_t mask = parameters->op_attr_mask;                                                                      \
        if (PCNTR_UNLIKELY(!endpoint->quick || (mask & ~UCP_OP_ATTR_FLAG_FAST_CMPL) | pcntr_ucx_outer))                \
            return verb##_slowly(ep, buffer, count, address, key, parameters);                                         \
        return end_quickly(endpoint, PCNTR_UCX_##KIND, count,                                                          \
                           real_##verb(ep, buffer, count, address, key, mask ? &hurried : &plain));                    \
    }                                                                                                                  \
                                                                                                                       \
    static __attribute__((noinline)) ucs_status_t verb##_implicitly(ucp_ep_h ep, Buffer buffer, size_t count, PLACE)   \
    {                                                                                                                  \
        static const ucp_request_param_t none;                                                                         \
        const struct pcntr_ucx_worker *worker = pcntr_ucx_handle_of(ep)->worker;                                       \
        if (worker && worker->takes_callbacks)                                                                         \
            return let_go(verb##_slowly(ep, buffer, count, address, key, &none));                                      \
        STATUS_FORM(ucp_##verb##_nbi, KIND(count), ep, buffer, count, address, key);                                   \
    }                                                                                                                  \
                                                                                                                       \
    WRAPPER(ucp_##verb##_nbi) ucs_status_t wrap_ucp_##verb##_nbi(ucp_ep_h ep, Buffer buffer, size_t count, PLACE)      \
    {                                                                                                                  \
        struct pcntr_ucx_handle *endpoint = pcntr_ucx_handle_of(ep);                                                   \
        if (PCNTR_UNLIKELY(!endpoint->quick))                                                                          \
            return verb##_implicitly(ep, buffer, count, address, key);                                                 \
        return let_go(                                                                                                 \
            end_quickly(endpoint, PCNTR_UCX_##KIND, count, real_##verb(ep, buffer, count, address, key, &plain)));     \
    }                                                                                                                  \
                                                                                                                       \
    WRAPPER(ucp_##verb##_nb)                                                                                           \
    ucs_status_ptr_t wrap_ucp_##verb##_nb(ucp_ep_h ep, Buffer buffer, size_t count, PLACE,                             \
                                          ucp_send_callback_t callback)                                                \
    {                                                                                                                  \
        NB_FORM(ucp_##verb##_nb, KIND(count), ep, buffer, count, address, key, CALLBACK);                              \
    }                                                                                                                  \
                                                                                                                       \
    WRAPPER(ucp_##verb) ucs_status_t wrap_ucp_##verb(ucp_ep_h ep, Buffer buffer, size_t count, PLACE)                  \
    {                                                                                                                  \
        STATUS_FORM(ucp_##verb, KIND(count), ep, buffer, count, address, key);                                         \
    }

FORMS(put, WRITE, const void *)
FORMS(get, READ, void *)

WRAPPER(ucp_atomic_op_nbx)
ucs_status_ptr_t wrap_ucp_atomic_op_nbx(ucp_ep_h ep, ucp_atomic_op_t code, const void *buffer, size_t count, PLACE,
                                        const ucp_request_param_t *parameters)
{
    bool fetches = parameters->op_attr_mask & UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    NBX_FORM(ucp_atomic_op_nbx, begin(ep, fetches ? PCNTR_UCX_READ : PCNTR_UCX_WRITE, BYTES), ep, code, buffer, count,
             address, key, PARAMETERS);
}

WRAPPER(ucp_atomic_post)
ucs_status_t wrap_ucp_atomic_post(ucp_ep_h ep, ucp_atomic_post_op_t code, uint64_t value, size_t size, PLACE)
{
    STATUS_FORM(ucp_atomic_post, WRITE(size), ep, code, value, size, address, key);
}

WRAPPER(ucp_atomic_fetch_nb)
ucs_status_ptr_t wrap_ucp_atomic_fetch_nb(ucp_ep_h ep, ucp_atomic_fetch_op_t code, uint64_t value, void *result,
                                          size_t size, PLACE, ucp_send_callback_t callback)
{
    NB_FORM(ucp_atomic_fetch_nb, READ(size), ep, code, value, result, size, address, key, CALLBACK);
}

#define FETCHING_ATOMIC(name, Word)                                                                                    \
    WRAPPER(name) ucs_status_t wrap_##name(ucp_ep_h ep, Word value, PLACE, __typeof__(Word) *result)                   \
    {                                                                                                                  \
        STATUS_FORM(name, READ(sizeof value), ep, value, address, key, result);                                        \
    }

#define BLOCKING_ATOMICS(bits)                                                                                         \
    FETCHING_ATOMIC(ucp_atomic_fadd##bits, uint##bits##_t)                                                             \
    FETCHING_ATOMIC(ucp_atomic_swap##bits, uint##bits##_t)                                                             \
    WRAPPER(ucp_atomic_add##bits) ucs_status_t wrap_ucp_atomic_add##bits(ucp_ep_h ep, uint##bits##_t value, PLACE)     \
    {                                                                                                                  \
        STATUS_FORM(ucp_atomic_add##bits, WRITE(sizeof value), ep, value, address, key);                               \
    }                                                                                                                  \
    WRAPPER(ucp_atomic_cswap##bits)                                                                                    \
    ucs_status_t wrap_ucp_atomic_cswap##bits(ucp_ep_h ep, uint##bits##_t compared, uint##bits##_t value, PLACE,        \
                                             uint##bits##_t *result)                                                   \
    {                                                                                                                  \
        STATUS_FORM(ucp_atomic_cswap##bits, READ(sizeof value), ep, compared, value, address, key, result);            \
    }

BLOCKING_ATOMICS(32)
BLOCKING_ATOMICS(64)

/* The wrappers of every form of put, get and atomic. */
#include "fabric/ucx/operation.h"

#define PLACE uint64_t address, ucp_rkey_h key
#define PLACE_ address, key

/* What UCX's implicit forms do with the result of the newer form, except that the callback stays. */
PCNTR_INLINE ucs_status_t let_go(ucs_status_ptr_t result)
{
    if (PCNTR_LIKELY(!UCS_PTR_IS_PTR(result)))
        return UCS_PTR_STATUS(result);
    REAL(ucp_request_release)(result);
    return UCS_INPROGRESS;
}

#define DATA(Buffer) ucp_ep_h ep, Buffer buffer, size_t count, PLACE
#define DATA_ ep, buffer, count, PLACE_

/* clang-format off */
#define WITHOUT_COPY(name, function, kind, Buffer, is_hurried)                                                         \
    PCNTR_UCX_STEPS(PCNTR_INLINE, ucs_status_ptr_t, function, ep, kind,                                                \
                    (DATA(Buffer), const ucp_request_param_t *parameters), (DATA_, parameters),                        \
        operation.amount = count;                                                                                      \
        return NEWER(name##_nbx, DATA_,                                                                                \
                     operation.takes_callbacks ? pcntr_ucx_only_callback(&operation, is_hurried) : parameters))

/* The four forms of a put or a get: with parameters, implicit, with a callback, and blocking. Most calls of the first
 * set no parameter that needs copying. */
#define FORMS(name, kind, Buffer)                                                                                      \
    PCNTR_UCX_STEPS(static __attribute__((noinline)), ucs_status_ptr_t, name##_with, ep, kind,                         \
                    (DATA(Buffer), const ucp_request_param_t *parameters), (DATA_, parameters),                        \
        pcntr_ucx_measure(&operation, buffer, count, pcntr_ucx_datatype(parameters));                                  \
        return NEWER(name##_nbx, DATA_, PARAMETERS(parameters)))                                                       \
                                                                                                                       \
    WITHOUT_COPY(name, name##_plain, kind, Buffer, false)                                                              \
    WITHOUT_COPY(name, name##_hurried, kind, Buffer, true)                                                             \
                                                                                                                       \
    WRAPPER(name##_nbx) ucs_status_ptr_t wrap_##name##_nbx(DATA(Buffer), const ucp_request_param_t *parameters)        \
    {                                                                                                                  \
        if (PCNTR_LIKELY(!parameters->op_attr_mask))                                                                   \
            return name##_plain(DATA_, parameters);                                                                    \
        if (parameters->op_attr_mask == UCP_OP_ATTR_FLAG_FAST_CMPL)                                                    \
            return name##_hurried(DATA_, parameters);                                                                  \
        return name##_with(DATA_, parameters);                                                                         \
    }                                                                                                                  \
                                                                                                                       \
    TAPPED(ucs_status_t, name##_nbi, ep, kind, (DATA(Buffer)), (DATA_),                                                \
        operation.amount = count;                                                                                      \
        if (!operation.takes_callbacks)                                                                                \
            return OLDER_STATUS(name##_nbi, DATA_);                                                                    \
        return let_go(NEWER(name##_nbx, DATA_, pcntr_ucx_only_callback(&operation, false))))                           \
                                                                                                                       \
    TAPPED(ucs_status_ptr_t, name##_nb, ep, kind, (DATA(Buffer), ucp_send_callback_t callback), (DATA_, callback),     \
        operation.amount = count;                                                                                      \
        if (!operation.takes_callbacks)                                                                                \
            return OLDER(name##_nb, DATA_, callback);                                                                  \
        ucp_request_param_t made;                                                                                      \
        return NEWER(name##_nbx, DATA_, pcntr_ucx_make_parameters(&operation, callback, 0, &made)))                    \
                                                                                                                       \
    TAPPED(ucs_status_t, name, ep, kind, (DATA(Buffer)), (DATA_),                                                      \
        operation.amount = count;                                                                                      \
        return OLDER_STATUS(name, DATA_))

FORMS(ucp_put, PCNTR_UCX_WRITE, const void *)
FORMS(ucp_get, PCNTR_UCX_READ, void *)

#define ATOMIC                                                                                                         \
    ucp_ep_h ep, ucp_atomic_op_t code, const void *buffer, size_t count, PLACE, const ucp_request_param_t *parameters
#define ATOMIC_ ep, code, buffer, count, PLACE_, parameters

#define ATOMIC_AS(function, kind, usual_mask)                                                                          \
    PCNTR_UCX_STEPS(static __attribute__((noinline)), ucs_status_ptr_t, function##_with, ep, kind, (ATOMIC), (ATOMIC_),\
        pcntr_ucx_measure(&operation, buffer, count, pcntr_ucx_datatype(parameters));                                  \
        return NEWER(ucp_atomic_op_nbx, ep, code, buffer, count, PLACE_, PARAMETERS(parameters)))                      \
                                                                                                                       \
    PCNTR_UCX_STEPS(PCNTR_INLINE, ucs_status_ptr_t, function, ep, kind, (ATOMIC), (ATOMIC_),                           \
        ucp_request_param_t made;                                                                                      \
        made.datatype = parameters->datatype;                                                                          \
        made.reply_buffer = parameters->reply_buffer;                                                                  \
        operation.amount = count * (made.datatype >> UCP_DATATYPE_SHIFT);                                              \
        return NEWER(ucp_atomic_op_nbx, ep, code, buffer, count, PLACE_,                                               \
                     operation.takes_callbacks ? pcntr_ucx_make_parameters(&operation, NULL, usual_mask, &made)        \
                                               : parameters))

/* Most atomics set only these. UCX refuses any datatype that is not contiguous. */
enum { POSTING = UCP_OP_ATTR_FIELD_DATATYPE, FETCHING = POSTING | UCP_OP_ATTR_FIELD_REPLY_BUFFER };

ATOMIC_AS(fetch, PCNTR_UCX_READ, FETCHING)
ATOMIC_AS(post, PCNTR_UCX_WRITE, POSTING)

WRAPPER(ucp_atomic_op_nbx) ucs_status_ptr_t wrap_ucp_atomic_op_nbx(ATOMIC)
{
    if (parameters->op_attr_mask == FETCHING)
        return fetch(ATOMIC_);
    if (parameters->op_attr_mask == POSTING)
        return post(ATOMIC_);
    return parameters->op_attr_mask & UCP_OP_ATTR_FIELD_REPLY_BUFFER ? fetch_with(ATOMIC_) : post_with(ATOMIC_);
}

/* The two lists of operations have the same numbers. */
TAPPED(ucs_status_ptr_t, ucp_atomic_fetch_nb, ep, PCNTR_UCX_READ,
       (ucp_ep_h ep, ucp_atomic_fetch_op_t code, uint64_t value, void *result, size_t size, PLACE,
        ucp_send_callback_t callback),
       (ep, code, value, result, size, PLACE_, callback),
    operation.amount = size;
    if (!operation.takes_callbacks)
        return OLDER(ucp_atomic_fetch_nb, ep, code, value, result, size, PLACE_, callback);
    ucp_request_param_t made;
    made.datatype = ucp_dt_make_contig(size);
    made.reply_buffer = result;
    return NEWER(ucp_atomic_op_nbx, ep, (ucp_atomic_op_t)code, &value, 1, PLACE_,
                 pcntr_ucx_make_parameters(&operation, callback, FETCHING, &made)))

/* For the forms that wait, or do so in some versions. */
#define WAITING_ATOMIC(name, kind, bytes, declared, passed)                                                            \
    TAPPED(ucs_status_t, name, ep, kind, (ucp_ep_h ep, PCNTR_UCX_LIST declared), (ep, PCNTR_UCX_LIST passed),          \
        operation.amount = bytes;                                                                                      \
        return OLDER_STATUS(name, ep, PCNTR_UCX_LIST passed))

WAITING_ATOMIC(ucp_atomic_post, PCNTR_UCX_WRITE, size,
               (ucp_atomic_post_op_t code, uint64_t value, size_t size, PLACE), (code, value, size, PLACE_))

#define ATOMICS_OF(bits)                                                                                               \
    WAITING_ATOMIC(ucp_atomic_add##bits, PCNTR_UCX_WRITE, sizeof value, (uint##bits##_t value, PLACE), (value, PLACE_))\
    WAITING_ATOMIC(ucp_atomic_fadd##bits, PCNTR_UCX_READ, sizeof value,                                                \
                   (uint##bits##_t value, PLACE, uint##bits##_t *result), (value, PLACE_, result))                     \
    WAITING_ATOMIC(ucp_atomic_swap##bits, PCNTR_UCX_READ, sizeof value,                                                \
                   (uint##bits##_t value, PLACE, uint##bits##_t *result), (value, PLACE_, result))                     \
    WAITING_ATOMIC(ucp_atomic_cswap##bits, PCNTR_UCX_READ, sizeof value,                                               \
                   (uint##bits##_t compared, uint##bits##_t value, PLACE, uint##bits##_t *result),                     \
                   (compared, value, PLACE_, result))
/* clang-format on */

ATOMICS_OF(32)
ATOMICS_OF(64)

/* The wrappers of sends: tagged, active and stream messages. */
#include "fabric/ucx/operation.h"

#define DATA const void *buffer, size_t count
#define DATA_ buffer, count

/* `declared` and `passed` leave out the endpoint. */
#define SEND(Result, name, datatype, declared, passed, ...)                                                            \
    TAPPED(Result, name, ep, PCNTR_UCX_SEND, (ucp_ep_h ep, PCNTR_UCX_LIST declared), (ep, PCNTR_UCX_LIST passed),      \
           pcntr_ucx_measure(&operation, buffer, count, datatype);                                                     \
           __VA_ARGS__)

/* For an older form that the tap does not build on the newer one. */
PCNTR_INLINE ucp_send_callback_t older_callback(struct pcntr_ucx_operation *operation, ucp_send_callback_t runtimes)
{
    if (!operation->takes_callbacks)
        return runtimes;
    return (ucp_send_callback_t)(void (*)(void))pcntr_ucx_callback(operation,
                                                                   (ucp_send_nbx_callback_t)(void (*)(void))runtimes);
}

/* clang-format off */
#define TAGGED(name)                                                                                                   \
    SEND(ucs_status_ptr_t, name##_nbx, pcntr_ucx_datatype(parameters),                                                 \
         (DATA, ucp_tag_t tag, const ucp_request_param_t *parameters), (DATA_, tag, parameters),                       \
        return NEWER(name##_nbx, ep, DATA_, tag, PARAMETERS(parameters)))                                              \
                                                                                                                       \
    SEND(ucs_status_ptr_t, name##_nb, datatype,                                                                        \
         (DATA, ucp_datatype_t datatype, ucp_tag_t tag, ucp_send_callback_t callback),                                 \
         (DATA_, datatype, tag, callback),                                                                             \
        if (!operation.takes_callbacks)                                                                                \
            return OLDER(name##_nb, ep, DATA_, datatype, tag, callback);                                               \
        ucp_request_param_t made;                                                                                      \
        made.datatype = datatype;                                                                                      \
        return NEWER(name##_nbx, ep, DATA_, tag,                                                                       \
                     pcntr_ucx_make_parameters(&operation, callback, UCP_OP_ATTR_FIELD_DATATYPE, &made)))

TAGGED(ucp_tag_send)
TAGGED(ucp_tag_send_sync)

SEND(ucs_status_t, ucp_tag_send_nbr, datatype,
     (DATA, ucp_datatype_t datatype, ucp_tag_t tag, void *request), (DATA_, datatype, tag, request),
    operation.ending = PCNTR_UCX_BY_OWN_REQUEST;
    ucs_status_t status = PCNTR_UCX_AS_OUTER(REAL(ucp_tag_send_nbr)(ep, DATA_, datatype, tag, request));
    pcntr_ucx_end(&operation, status == UCS_INPROGRESS ? request : UCS_STATUS_PTR(status));
    return status)

SEND(ucs_status_ptr_t, ucp_am_send_nbx, pcntr_ucx_datatype(parameters),
     (unsigned id, const void *header, size_t header_bytes, DATA, const ucp_request_param_t *parameters),
     (id, header, header_bytes, DATA_, parameters),
    operation.amount += operation.amount == PCNTR_UNKNOWN ? 0 : header_bytes;
    return NEWER(ucp_am_send_nbx, ep, id, header, header_bytes, DATA_, PARAMETERS(parameters)))

SEND(ucs_status_ptr_t, ucp_am_send_nb, datatype,
     (uint16_t id, DATA, ucp_datatype_t datatype, ucp_send_callback_t callback, unsigned flags),
     (id, DATA_, datatype, callback, flags),
    return OLDER(ucp_am_send_nb, ep, id, DATA_, datatype, older_callback(&operation, callback), flags))

SEND(ucs_status_ptr_t, ucp_stream_send_nbx, pcntr_ucx_datatype(parameters),
     (DATA, const ucp_request_param_t *parameters), (DATA_, parameters),
    return NEWER(ucp_stream_send_nbx, ep, DATA_, PARAMETERS(parameters)))

SEND(ucs_status_ptr_t, ucp_stream_send_nb, datatype,
     (DATA, ucp_datatype_t datatype, ucp_send_callback_t callback, unsigned flags), (DATA_, datatype, callback, flags),
    return OLDER(ucp_stream_send_nb, ep, DATA_, datatype, older_callback(&operation, callback), flags))
/* clang-format on */

/* The wrappers of sends: tagged, active and stream messages. */
#include "fabric/ucx/operation.h"

#define DATA ucp_ep_h ep, const void *buffer, size_t count

PCNTR_INLINE struct pcntr_ucx_operation begin(DATA, ucp_datatype_t datatype, size_t header_bytes)
{
    struct pcntr_ucx_operation operation = pcntr_ucx_begin(ep, PCNTR_UCX_SEND);
    uint64_t bytes = pcntr_ucx_bytes(buffer, count, datatype);
    operation.amount = bytes == PCNTR_UNKNOWN ? bytes : bytes + header_bytes;
    return operation;
}

#define SEND(datatype) begin(ep, buffer, count, datatype, 0)

#define TAGGED(name)                                                                                                   \
    WRAPPER(name##_nbx) ucs_status_ptr_t wrap_##name##_nbx(DATA, ucp_tag_t tag, const ucp_request_param_t *parameters) \
    {                                                                                                                  \
        NBX_FORM(name##_nbx, SEND(pcntr_ucx_datatype(parameters)), ep, buffer, count, tag, PARAMETERS);                \
    }                                                                                                                  \
    WRAPPER(name##_nb)                                                                                                 \
    ucs_status_ptr_t wrap_##name##_nb(DATA, ucp_datatype_t datatype, ucp_tag_t tag, ucp_send_callback_t callback)      \
    {                                                                                                                  \
        NB_FORM(name##_nb, SEND(datatype), ep, buffer, count, datatype, tag, CALLBACK);                                \
    }

TAGGED(ucp_tag_send)
TAGGED(ucp_tag_send_sync)

WRAPPER(ucp_tag_send_nbr)
ucs_status_t wrap_ucp_tag_send_nbr(DATA, ucp_datatype_t datatype, ucp_tag_t tag, void *request)
{
    struct pcntr_ucx_operation operation = SEND(datatype);
    operation.has_own_request = true;
    ucs_status_t status =
        PCNTR_UCX_OLDER(&operation, REAL(ucp_tag_send_nbr)(ep, buffer, count, datatype, tag, request));
    pcntr_ucx_end(&operation, status == UCS_INPROGRESS ? request : UCS_STATUS_PTR(status));
    return status;
}

WRAPPER(ucp_am_send_nbx)
ucs_status_ptr_t wrap_ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_bytes,
                                      const void *buffer, size_t count, const ucp_request_param_t *parameters)
{
    NBX_FORM(ucp_am_send_nbx, begin(ep, buffer, count, pcntr_ucx_datatype(parameters), header_bytes), ep, id, header,
             header_bytes, buffer, count, PARAMETERS);
}

WRAPPER(ucp_am_send_nb)
ucs_status_ptr_t wrap_ucp_am_send_nb(ucp_ep_h ep, uint16_t id, const void *buffer, size_t count,
                                     ucp_datatype_t datatype, ucp_send_callback_t callback, unsigned flags)
{
    NB_FORM(ucp_am_send_nb, SEND(datatype), ep, id, buffer, count, datatype, CALLBACK, flags);
}

WRAPPER(ucp_stream_send_nbx) ucs_status_ptr_t wrap_ucp_stream_send_nbx(DATA, const ucp_request_param_t *parameters)
{
    NBX_FORM(ucp_stream_send_nbx, SEND(pcntr_ucx_datatype(parameters)), ep, buffer, count, PARAMETERS);
}

WRAPPER(ucp_stream_send_nb)
ucs_status_ptr_t wrap_ucp_stream_send_nb(DATA, ucp_datatype_t datatype, ucp_send_callback_t callback, unsigned flags)
{
    NB_FORM(ucp_stream_send_nb, SEND(datatype), ep, buffer, count, datatype, CALLBACK, flags);
}

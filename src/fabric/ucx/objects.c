/* The tap's entry points: the wrappers that make and destroy contexts, workers and endpoints. */
#include <stdio.h>

#include "base/log.h"
#include "base/map.h"
#include "fabric/layer.h"
#include "fabric/ucx/arrivals.h"
#include "fabric/ucx/lanes.h"
#include "fabric/ucx/requests.h"
#include "fabric/ucx/routes.h"

#define ONE_SIDED_FEATURES (UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64)

static struct pcntr_map one_sided_contexts;
static char version[32];

static void add_metadata(struct pcntr_document *fabric)
{
    pcntr_doc_object(fabric, "ucx");
    pcntr_doc_text(fabric, "version", version);
    pcntr_ucx_arrivals_add_metadata(fabric);
    pcntr_ucx_lanes_add_metadata(fabric);
    pcntr_doc_end(fabric);
}

/* UCX 1.x only adds to its interface. */
static bool join(void)
{
    static struct pcntr_tap tap = {.add_metadata = add_metadata};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct pcntr_subject ucx = pcntr_ucx_version();
    if (ucx.major != 1) {
        pcntr_provenance_give_up("the runtime's UCX is not one of 1.x", "use a newer pcntr, or set PCNTR_FABRIC=off");
        return false;
    }
    pthread_once(&once, pcntr_ucx_find_newer);
    pcntr_lock();
    snprintf(version, sizeof version, "%d.%d", ucx.major, ucx.minor);
    pcntr_layer_join(&tap);
    pcntr_sends_join(&pcntr_ucx_sends);
    pcntr_provenance_idle("the runtime opened UCX, but no worker for reads, writes or atomics");
    pcntr_unlock();
    return true;
}

WRAPPER(ucp_init_version)
ucs_status_t wrap_ucp_init_version(unsigned major, unsigned minor, const ucp_params_t *parameters,
                                   const ucp_config_t *config, ucp_context_h *made)
{
    ucs_status_t status = REAL(ucp_init_version)(major, minor, parameters, config, made);
    if (status != UCS_OK || !pcntr_ucx_is_wanted())
        return status;
    pcntr_lock();
    pcntr_map_remove(&one_sided_contexts, (uintptr_t)*made);
    if (parameters->features & ONE_SIDED_FEATURES && !pcntr_map_put(&one_sided_contexts, (uintptr_t)*made, *made))
        pcntr_warn_out_of_memory();
    pcntr_unlock();
    return status;
}

/* Call this for every new object, tapped or not, since an earlier one may have had its address. */
static void set_record(const void *address, struct pcntr_ucx_handle record)
{
    if (!record.worker && !pcntr_ucx_handle_of(address)->worker)
        return;
    pcntr_lock();
    struct pcntr_ucx_handle *handle = pcntr_ucx_handle_make(address);
    if (handle) {
        handle->peer = record.peer;
        handle->lanes = record.lanes;
        pcntr_ucx_routes_reset(handle, record.worker);
    } else {
        pcntr_provenance_missed("pcntr ran out of memory");
    }
    pcntr_unlock();
}

WRAPPER(ucp_worker_create)
ucs_status_t wrap_ucp_worker_create(ucp_context_h context, const ucp_worker_params_t *parameters, ucp_worker_h *made)
{
    bool is_tapped = pcntr_ucx_is_wanted() && join(), is_one_sided = false;
    if (is_tapped) {
        pcntr_lock();
        is_one_sided = pcntr_map_get(&one_sided_contexts, (uintptr_t)context);
        if (is_one_sided)
            pcntr_ucx_arrivals_expect();
        pcntr_unlock();
    }
    ucs_status_t status = REAL(ucp_worker_create)(context, parameters, made);
    if (status != UCS_OK)
        return status;
    struct pcntr_ucx_handle record = {0};
    if (is_tapped) {
        bool is_shared = parameters->field_mask & UCP_WORKER_PARAM_FIELD_THREAD_MODE &&
                         parameters->thread_mode == UCS_THREAD_MODE_MULTI;
        pcntr_ucx_lanes_note_worker(*made);
        pcntr_lock();
        record.worker = pcntr_ucx_worker_open(is_one_sided, is_shared);
        pcntr_unlock();
    }
    set_record(*made, record);
    return status;
}

WRAPPER(ucp_worker_destroy) void wrap_ucp_worker_destroy(ucp_worker_h handle)
{
    struct pcntr_ucx_worker *worker = pcntr_ucx_handle_of(handle)->worker;
    REAL(ucp_worker_destroy)(handle);
    if (!worker)
        return;
    pcntr_ucx_requests_forget(worker);
    pcntr_lock();
    pcntr_ucx_routes_forget(worker);
    pcntr_ucx_worker_close(worker);
    pcntr_unlock();
}

WRAPPER(ucp_ep_create)
ucs_status_t wrap_ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *parameters, ucp_ep_h *made)
{
    ucs_status_t status = REAL(ucp_ep_create)(worker, parameters, made);
    if (status != UCS_OK)
        return status;
    struct pcntr_ucx_handle record = {.worker = pcntr_ucx_handle_of(worker)->worker};
    if (record.worker && parameters->field_mask & UCP_EP_PARAM_FIELD_REMOTE_ADDRESS)
        pcntr_ucx_lanes_describe(&record, *made, parameters->address);
    set_record(*made, record);
    return status;
}

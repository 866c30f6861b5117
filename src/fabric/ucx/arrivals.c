#include "fabric/ucx/arrivals.h"

#include <dlfcn.h>
#include <uct/api/uct.h>

#include "fabric/sums.h"
#include "fabric/target.h"
#include "fabric/ucx/library.h"

/* UCP's private ids of these messages (ucp_types.h), and the layout of their headers (rma.h). */
enum { PUT = 17, GET = 18, ATOMIC = 20, PUT_HEADER = 20, GET_LENGTH_AT = 8, ATOMIC_BYTES = 8 };

/* UCP has two handlers for each id, one of them for an idle interface. */
enum { VARIANTS = 2 };

static uct_am_callback_t handlers[ATOMIC - PUT + 1][VARIANTS];
static struct pcntr_sums arrived;
static struct pcntr_target_part part;
static bool is_counting, has_arrivals;

static bool read_arrivals(uint64_t *count)
{
    *count = pcntr_sums_get(&arrived, PCNTR_SUM_DONE);
    return true;
}

static __attribute__((noinline)) void start_series(void)
{
    pcntr_lock();
    part.read = read_arrivals;
    part.source = (struct pcntr_fabric_source){"UCX's handlers of emulated operations", PCNTR_LOWER_BOUND, NULL};
    part.gap = "only operations that UCX emulates are seen, and a long put once for each fragment";
    pcntr_target_update(&part);
    PCNTR_STORE(has_arrivals, true);
    pcntr_unlock();
}

PCNTR_INLINE void count_arrival(int id, const char *message, size_t size)
{
    uint64_t bytes = id == PUT ? pcntr_ahead(size, PUT_HEADER) : ATOMIC_BYTES;
    if (id == GET && size >= GET_LENGTH_AT + sizeof bytes)
        memcpy(&bytes, message + GET_LENGTH_AT, sizeof bytes);
    if (PCNTR_UNLIKELY(!PCNTR_LOAD(has_arrivals)))
        start_series();
    pcntr_sums_add(&arrived, PCNTR_SUM_BYTES, bytes);
    pcntr_sums_add(&arrived, PCNTR_SUM_DONE, 1);
}

#define HANDLER(id, variant)                                                                                           \
    static ucs_status_t handle_##id##_##variant(void *argument, void *message, size_t size, unsigned flags)            \
    {                                                                                                                  \
        count_arrival(id, message, size);                                                                              \
        return PCNTR_LOAD(handlers[(id)-PUT][variant])(argument, message, size, flags);                                \
    }
#define HANDLERS(id) HANDLER(id, 0) HANDLER(id, 1)
HANDLERS(PUT)
HANDLERS(GET)
HANDLERS(ATOMIC)

/* Open MPI's btl/uct uses the same function, with ids of its own. */
static bool is_ucps(uct_am_callback_t handler)
{
    Dl_info its, ucp;
    return dladdr(handler, &its) && dladdr(REAL(ucp_get_version), &ucp) && its.dli_fbase == ucp.dli_fbase;
}

static uct_am_callback_t counting_handler(int id, uct_am_callback_t handler)
{
    static const uct_am_callback_t counting[][VARIANTS] = {[0] = {handle_PUT_0, handle_PUT_1},
                                                           [GET - PUT] = {handle_GET_0, handle_GET_1},
                                                           [ATOMIC - PUT] = {handle_ATOMIC_0, handle_ATOMIC_1}};
    for (int variant = 0; variant < VARIANTS; variant++) {
        uct_am_callback_t *slot = &handlers[id - PUT][variant], held = PCNTR_LOAD(*slot);
        if (!held && is_ucps(handler) &&
            __atomic_compare_exchange_n(slot, &held, handler, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            held = handler;
        if (held == handler)
            return counting[id - PUT][variant];
    }
    return handler;
}

/* A closing interface gets handlers that drop everything, and only those are asynchronous. */
WRAPPER(uct_iface_set_am_handler)
ucs_status_t wrap_uct_iface_set_am_handler(uct_iface_h interface, uint8_t id, uct_am_callback_t handler, void *argument,
                                           uint32_t flags)
{
    bool is_emulation = (id == PUT || id == GET || id == ATOMIC) && handler && !(flags & UCT_CB_FLAG_ASYNC);
    if (is_emulation && PCNTR_LOAD(is_counting) && pcntr_fabric_depth == 0)
        handler = counting_handler(id, handler);
    return REAL(uct_iface_set_am_handler)(interface, id, handler, argument, flags);
}

void pcntr_ucx_arrivals_expect(void)
{
    if (part.gap)
        return;
    PCNTR_STORE(is_counting, pcntr_ucx_may(PCNTR_SAFE_COUNT_EMULATION));
    part.gap = is_counting ? "UCX shows a target only the operations that it emulates, and none arrived"
                           : "counting the operations that UCX emulates is not known to be safe on this version";
    pcntr_target_update(&part);
}

void pcntr_ucx_arrivals_add_metadata(struct pcntr_document *ucx)
{
    pcntr_doc_optional(ucx, "emulated_operations", is_counting, pcntr_sums_get(&arrived, PCNTR_SUM_DONE));
    pcntr_doc_optional(ucx, "emulated_bytes", is_counting, pcntr_sums_get(&arrived, PCNTR_SUM_BYTES));
}

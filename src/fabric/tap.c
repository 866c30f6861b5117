#include "fabric/tap.h"

#include "base/log.h"
#include "base/memory.h"
#include "config.h"

PCNTR_THREAD_LOCAL int pcntr_fabric_depth;
bool pcntr_fabric_exiting;

/* A program names nothing else in this library, so the link flags name this to keep it. */
PCNTR_EXPORT const char pcntr_fabric_tap = 0;

static __attribute__((constructor)) void announce_taps(void)
{
#if defined(PCNTR_TAPS_LIBFABRIC) && defined(PCNTR_TAPS_UCX)
    pcntr_process.why_untapped = "opened neither libfabric nor UCX as a shared library: it used shared memory or "
                                 "transports of its own, or has the library built in";
#elif defined(PCNTR_TAPS_UCX)
    pcntr_process.why_untapped = "did not open UCX as a shared library, and pcntr was built without libfabric";
#else
    pcntr_process.why_untapped = "did not open libfabric as a shared library, and pcntr was built without UCX";
#endif
}

void *pcntr_fabric_allocate(size_t size)
{
    void *memory = pcntr_allocate_lines(size);
    if (!memory)
        pcntr_warn_out_of_memory();
    return memory;
}

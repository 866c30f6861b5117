#include "core/process.h"

#include <stdio.h>

#include "base/log.h"
#include "base/settings.h"

const char *const pcntr_counter_names[PCNTR_COUNTERS] = {
#define PCNTR_COUNTER(ID, column) #column,
#include "core/counters.def"
#undef PCNTR_COUNTER
};

#define PCNTR_COUNTER(ID, column) _Static_assert(PCNTR_KNOWN_##ID == 1 << PCNTR_##ID, "counters.def is out of order");
#include "core/counters.def"
#undef PCNTR_COUNTER

const char *const pcntr_thread_levels[4] = {"single", "funneled", "serialized", "multiple"};
const char *const pcntr_layer_names[PCNTR_LAYERS] = {"call", "fabric"};

struct pcntr_process pcntr_process;
pthread_mutex_t pcntr_mutex = PTHREAD_MUTEX_INITIALIZER;

void pcntr_set_provenance(pcntr_layer_t layer, uint64_t known_bits, struct pcntr_provenance provenance)
{
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        if (known_bits >> counter & 1)
            pcntr_process.provenance[layer][counter] = provenance;
    pcntr_metadata_changed();
}

struct pcntr_provenance pcntr_provenance_of(pcntr_layer_t layer, enum pcntr_counter counter)
{
    if (pcntr_process.provenance[layer][counter].fidelity)
        return pcntr_process.provenance[layer][counter];
    const char *reason = "pcntr was built without libfabric and UCX, or its taps were not loaded";
    if (layer == PCNTR_LAYER_CALL) {
        if (PCNTR_CALL_COUNTERS >> counter & 1)
            return (struct pcntr_provenance){"wrappers", "exact", NULL};
        reason = counter == PCNTR_TARGET ? "a target makes no call; the analysis derives it from the origins' counts"
                                         : "a call that fails is not counted";
    } else if (pcntr_settings()->fabric == PCNTR_FABRIC_OFF) {
        reason = "PCNTR_FABRIC is off";
    } else if (pcntr_process.why_untapped && pcntr_process.runtimes) {
        static char named[sizeof pcntr_process.runtimes->name + 256];
        if (!*named)
            snprintf(named, sizeof named, "%s %s", pcntr_process.runtimes->name, pcntr_process.why_untapped);
        reason = named;
    }
    return (struct pcntr_provenance){NULL, "unknown", reason};
}

void pcntr_counts_are_partial(const char *reason)
{
    pcntr_set_provenance(PCNTR_LAYER_CALL, PCNTR_CALL_COUNTERS,
                         (struct pcntr_provenance){"wrappers", "lower bound", reason});
}

void pcntr_note_direct_access(const char *call)
{
    if (PCNTR_LOAD(pcntr_process.direct_access))
        return;
    pcntr_warn("direct-access",
               "the program got a pointer into another PE from %s. Loads and stores through it are invisible, so the "
               "counts are lower bounds; use puts and gets where you want them counted",
               call);
    pcntr_lock();
    PCNTR_STORE(pcntr_process.direct_access, true);
    pcntr_counts_are_partial("the program can load and store in another PE directly");
    pcntr_unlock();
}

#include "fabric/libfabric/sources.h"

#include <stdio.h>

#include "base/log.h"
#include "base/settings.h"
#include "fabric/layer.h"

enum { MOST_DOMAINS_LISTED = 16 };

const struct pcntr_fabric_source pcntr_completion_sources[] = {
    [PCNTR_FROM_HOOKED_COUNTER] = {"event counters, as the provider adds to them", PCNTR_EXACT, NULL},
    [PCNTR_FROM_POLLED_COUNTER] = {"event counters, read at each sample", PCNTR_EXACT, NULL},
    [PCNTR_FROM_FOLLOWED_COUNTER] = {"event counters, read when the runtime polls", PCNTR_AS_LAST_SEEN,
                                     "reading them from another thread would drive progress"},
    [PCNTR_FROM_MIRRORED_COUNTER] = {"event counters, as the runtime reads them", PCNTR_AS_LAST_SEEN,
                                     "an operation can finish long before the runtime looks"},
    [PCNTR_FROM_UNLISTED_COUNTER] = {"event counters, as the runtime reads them", PCNTR_AS_LAST_SEEN,
                                     "reading or hooking them is not known to be safe on this provider and version"},
    [PCNTR_FROM_QUEUE] = {"completion queues, as the runtime reads them", PCNTR_AS_LAST_SEEN,
                          "an operation can finish long before the runtime looks, and one that asks for no entry "
                          "counts as complete at once"},
    [PCNTR_FROM_JOINT_COUNTER] =
        {"one event counter for reads and writes", PCNTR_AS_LAST_SEEN,
         "while both are pending, a completion is assigned only once it cannot be the other's"},
    [PCNTR_FROM_NOWHERE] = {NULL, PCNTR_NOT_COUNTED,
                            "the runtime gets them mixed with those of messages or other endpoints, or not at all"},
    [PCNTR_FROM_NARROW_QUEUE] = {NULL, PCNTR_NOT_COUNTED,
                                 "the runtime's queue does not say what completed, and widening it is not known to be "
                                 "safe on this provider and version"},
    [PCNTR_FROM_BYPASSED_COUNTER] = {NULL, PCNTR_NOT_COUNTED,
                                     "the runtime can read its counter through an extension of the provider's"},
};

static struct listed_domain {
    char provider[64];
    char device[64];
    bool progresses_by_itself;
    bool made_safe;
} listed[MOST_DOMAINS_LISTED];
static int listed_count;
static uint32_t library_version;

static void add_metadata(struct pcntr_document *fabric)
{
    char version[16];
    snprintf(version, sizeof version, "%u.%u", FI_MAJOR(library_version), FI_MINOR(library_version));
    pcntr_doc_text(fabric, "libfabric", version);
    pcntr_doc_list(fabric, "domains");
    for (int index = 0; index < listed_count; index++) {
        pcntr_doc_object(fabric, NULL);
        pcntr_doc_text(fabric, "provider", listed[index].provider);
        pcntr_doc_text(fabric, "device", listed[index].device);
        pcntr_doc_text(fabric, "progress", listed[index].progresses_by_itself ? "auto" : "manual");
        pcntr_doc_flag(fabric, "made_thread_safe", listed[index].made_safe);
        pcntr_doc_end(fabric);
    }
    pcntr_doc_end(fabric);
}

void pcntr_sources_note_domain(const struct pcntr_domain *domain, const struct fi_info *info)
{
    static struct pcntr_tap tap = {.add_metadata = add_metadata};
    pcntr_layer_join(&tap);
    if (!listed_count)
        pcntr_provenance_idle("the runtime opened libfabric, but no endpoint for reads, writes or atomics");
    library_version = domain->provider.version;
    if (pcntr_settings()->fabric == PCNTR_FABRIC_DIRECT && domain->is_polled) {
        tap.changes_progress = true;
        pcntr_warn("fabric-direct", "PCNTR_FABRIC=direct: the collector drives libfabric's progress, so waits can be "
                                    "shorter than they are unwatched; use auto to measure them");
    }
    struct listed_domain entry = {.progresses_by_itself = domain->progresses_by_itself, .made_safe = domain->made_safe};
    const char *provider = info->fabric_attr ? info->fabric_attr->prov_name : NULL;
    snprintf(entry.provider, sizeof entry.provider, "%s", provider ? provider : "unknown");
    const char *device = info->domain_attr ? info->domain_attr->name : NULL;
    snprintf(entry.device, sizeof entry.device, "%s", device ? device : "unknown");
    for (int index = 0; index < listed_count; index++)
        if (memcmp(&listed[index], &entry, sizeof entry) == 0)
            return;
    if (listed_count < MOST_DOMAINS_LISTED)
        listed[listed_count++] = entry;
}

#include "fabric/sources.h"

#include <stdio.h>

#include "core/log.h"
#include "core/settings.h"

#define ALL_COUNTERS ((1U << PCNTR_COUNTERS) - 1)

enum { MOST_DOMAINS_LISTED = 16 };

static const struct pcntr_provenance provenances[] = {
    [PCNTR_FROM_HOOKED_COUNTER] = {"event counters, as the provider adds to them", "exact", NULL},
    [PCNTR_FROM_POLLED_COUNTER] = {"event counters, read at each sample", "exact", NULL},
    [PCNTR_FROM_FOLLOWED_COUNTER] = {"event counters, read when the runtime polls", "as last seen",
                                     "reading them from another thread would drive progress"},
    [PCNTR_FROM_MIRRORED_COUNTER] = {"event counters, as the runtime reads them", "as last seen",
                                     "an operation can finish long before the runtime looks"},
    [PCNTR_FROM_QUEUE] = {"completion queues, as the runtime reads them", "as last seen",
                          "an operation can finish long before the runtime looks, and one that asks for no entry "
                          "counts as complete at once"},
    [PCNTR_FROM_JOINT_COUNTER] =
        {"one event counter for reads and writes", "as last seen",
         "while both are pending, a completion is assigned only once it cannot be the other's"},
    [PCNTR_FROM_NOWHERE] = {NULL, "unknown",
                            "the runtime gets them mixed with those of messages or other endpoints, or not at all"},
};

static struct listed_domain {
    char provider[64];
    bool progresses_by_itself;
    bool made_safe;
} listed[MOST_DOMAINS_LISTED];
static int listed_count;
static uint32_t library_version;
static bool progress_changed;
static bool has_accounts;
static const char *untapped; /* why part of the traffic is missing */

static void set(uint64_t known_bits, struct pcntr_provenance provenance)
{
    pcntr_set_provenance(PCNTR_LAYER_FABRIC, known_bits, provenance);
}

static void set_unknown(uint64_t known_bits, const char *reason)
{
    set(known_bits, (struct pcntr_provenance){NULL, "unknown", reason});
}

static void note_issued(void)
{
    set(PCNTR_KNOWN_ISSUED_WRITE | PCNTR_KNOWN_ISSUED_READ | PCNTR_KNOWN_BYTES_WRITTEN | PCNTR_KNOWN_BYTES_READ,
        (struct pcntr_provenance){"libfabric calls", untapped ? "lower bound" : "exact", untapped});
}

enum pcntr_completion_source pcntr_sources_of_counter(const struct pcntr_event_counter *counter)
{
    if (pcntr_counter_is_exact(counter))
        return counter->domain->is_polled ? PCNTR_FROM_POLLED_COUNTER : PCNTR_FROM_HOOKED_COUNTER;
    return counter->is_own ? PCNTR_FROM_FOLLOWED_COUNTER : PCNTR_FROM_MIRRORED_COUNTER;
}

void pcntr_sources_note_completions(enum pcntr_direction direction, enum pcntr_completion_source source, bool is_used)
{
    static struct {
        enum pcntr_completion_source source;
        bool is_used;
        bool is_set;
    } worst[PCNTR_DIRECTIONS];
    bool replaces = is_used == worst[direction].is_used ? source > worst[direction].source : is_used;
    if (worst[direction].is_set && !replaces)
        return;
    worst[direction].source = source;
    worst[direction].is_used = is_used;
    worst[direction].is_set = true;
    set(direction == PCNTR_WRITE ? PCNTR_KNOWN_COMPLETED_WRITE : PCNTR_KNOWN_COMPLETED_READ, provenances[source]);
    set(PCNTR_KNOWN_ERRORS, provenances[pcntr_max(worst[PCNTR_WRITE].source, worst[PCNTR_READ].source)]);
    if (!has_accounts) {
        has_accounts = true;
        note_issued();
        set_unknown(PCNTR_KNOWN_DELIVERED_WRITE, "libfabric reports one completion for a write");
    }
}

void pcntr_sources_note_target(enum pcntr_completion_source source, bool leaves_out_reads, const char *gap)
{
    struct pcntr_provenance provenance = provenances[source];
    if (gap) {
        provenance.fidelity = provenance.source ? "lower bound" : "unknown";
        provenance.reason = gap;
    } else if (leaves_out_reads && !provenance.reason) {
        provenance.reason = "the runtime's own counter is used, and it is bound to remote writes alone";
    }
    set(PCNTR_KNOWN_TARGET, provenance);
}

void pcntr_sources_note_errors(void)
{
    pcntr_warn("fabric-errors", "libfabric completed some reads or writes with an error; `errors` counts them, and "
                                "FI_LOG_LEVEL=warn makes libfabric say why");
}

void pcntr_sources_give_up(const char *reason, const char *remedy)
{
    pcntr_warn("fabric-untapped", "%s, so the fabric layer is not recorded; %s", reason, remedy);
    pcntr_lock();
    untapped = reason;
    if (has_accounts)
        note_issued();
    else
        set_unknown(ALL_COUNTERS, reason);
    pcntr_unlock();
}

void pcntr_sources_note_domain(const struct pcntr_domain *domain, const struct fi_info *info,
                               struct pcntr_library library)
{
    if (!listed_count && !untapped)
        set_unknown(ALL_COUNTERS, "the runtime opened libfabric, but no endpoint for reads, writes or atomics");
    library_version = library.version;
    if (pcntr_settings()->fabric == PCNTR_FABRIC_DIRECT && domain->is_polled) {
        progress_changed = true;
        pcntr_warn("fabric-direct", "PCNTR_FABRIC=direct: the collector drives libfabric's progress, so waits can be "
                                    "shorter than they are unwatched; use auto to measure them");
    }
    struct listed_domain entry = {.progresses_by_itself = info->domain_attr->data_progress == FI_PROGRESS_AUTO,
                                  .made_safe = domain->made_safe};
    const char *provider = info->fabric_attr ? info->fabric_attr->prov_name : NULL;
    snprintf(entry.provider, sizeof entry.provider, "%s", provider ? provider : "unknown");
    for (int index = 0; index < listed_count; index++)
        if (memcmp(&listed[index], &entry, sizeof entry) == 0)
            return;
    if (listed_count < MOST_DOMAINS_LISTED)
        listed[listed_count++] = entry;
    pcntr_metadata_changed();
}

void pcntr_sources_describe(struct pcntr_text *json)
{
    if (!listed_count)
        return;
    char version[16];
    snprintf(version, sizeof version, "%u.%u", FI_MAJOR(library_version), FI_MINOR(library_version));
    pcntr_text_json(json, ",\n\"fabric\":{\"libfabric\":", version);
    pcntr_text_bool(json, ",\"progress_changed\":", progress_changed);
    pcntr_text_add(json, ",\"domains\":[");
    for (int index = 0; index < listed_count; index++) {
        pcntr_text_comma(json);
        pcntr_text_json(json, "{\"provider\":", listed[index].provider);
        pcntr_text_json(json, ",\"progress\":", listed[index].progresses_by_itself ? "auto" : "manual");
        pcntr_text_bool(json, ",\"made_thread_safe\":", listed[index].made_safe);
        pcntr_text_add(json, "}");
    }
    pcntr_text_add(json, "]}");
}

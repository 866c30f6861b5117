#include "collector/metadata.h"

#include <inttypes.h>
#include <stdio.h>

#include "collector/identity.h"
#include "collector/modules.h"
#include "collector/sampler.h"
#include "config.h"
#include "core/context.h"
#include "core/log.h"
#include "core/phase.h"
#include "core/settings.h"

enum { FORMAT = 1 };

static void add_anchor(struct pcntr_text *json, const char *prefix, struct pcntr_anchor anchor)
{
    pcntr_text_add(json, prefix);
    pcntr_text_number(json, "{\"monotonic_ns\":", anchor.monotonic_ns);
    pcntr_text_number(json, ",\"realtime_ns\":", anchor.realtime_ns);
    pcntr_text_add(json, "}");
}

static void add_identity(struct pcntr_text *json)
{
    pcntr_text_number(json, "{\"format\":", FORMAT);
    pcntr_text_json(json, ",\"version\":", PACKAGE_VERSION);
    pcntr_text_json(json, ",\"run_id\":", pcntr_identity.run_id);
    pcntr_text_number(json, ",\"pe\":", (uint64_t)pcntr_process.pe);
    pcntr_text_number(json, ",\"pes\":", (uint64_t)pcntr_process.pes);
    pcntr_describe_process(json);
    add_anchor(json, ",\n\"clock\":{\"start\":", pcntr_process.start);
    add_anchor(json, ",\"last\":", pcntr_anchor_now());
    pcntr_describe_clock_domain(json, ",\"domain\":");
    pcntr_text_add(json, "},\n\"settings\":{");
    pcntr_settings_describe(json);
    pcntr_text_add(json, "},\n\"modules\":[");
    pcntr_modules_describe(json);
    pcntr_text_add(json, "]");
}

static void add_progress(struct pcntr_text *json, const struct pcntr_progress *progress)
{
    const struct pcntr_sampler *sampler = &pcntr_sampler;
    pcntr_text_bool(json, ",\n\"finished\":", progress->finished);
    pcntr_text_json(json, ",\"ended_by\":", progress->ended_by);
    pcntr_text_optional(json, ",\"end_ns\":", sampler->ended_ns, sampler->ended_ns, "null");
    pcntr_text_bool(json, ",\"time_series\":", sampler->keeps_time_series);
    pcntr_text_bool(json, ",\"direct_access\":", pcntr_process.direct_access);
    pcntr_text_number(json,
                      ",\n\"collector\":{\"interval_ns\":", pcntr_max(progress->interval_ns, sampler->forced_gap_ns));
    pcntr_text_optional(json, ",\"median_interval_ns\":", sampler->gaps.count, pcntr_gaps_median(&sampler->gaps),
                        "null");
    pcntr_text_number(json, ",\"wakeups\":", sampler->wakeups);
    pcntr_text_number(json, ",\"rows\":", sampler->total_rows);
    pcntr_text_number(json, ",\"dropped_samples\":", sampler->dropped_samples);
    pcntr_text_number(json, ",\"cpu_ns\":", progress->cpu_ns);
    pcntr_text_add(json, "}");
}

static void add_runtimes(struct pcntr_text *json)
{
    pcntr_text_add(json, ",\n\"runtimes\":[");
    PCNTR_EACH (runtime, pcntr_process.runtimes) {
        pcntr_text_comma(json);
        pcntr_text_json(json, "{\"api\":", runtime->api);
        pcntr_text_json(json, ",\"name\":", runtime->name);
        pcntr_text_json(json, ",\"thread_level\":", runtime->thread_level);
        pcntr_text_add(json, "}");
    }
    pcntr_text_add(json, "]");
}

static void add_provenance(struct pcntr_text *json)
{
    pcntr_text_add(json, ",\n\"counters\":{");
    for (int layer = 0; layer < PCNTR_LAYERS; layer++) {
        pcntr_text_comma(json);
        pcntr_text_json(json, "", pcntr_layer_names[layer]);
        pcntr_text_add(json, ":{");
        for (int counter = 0; counter < PCNTR_COUNTERS; counter++) {
            struct pcntr_provenance provenance = pcntr_provenance_of(layer, counter);
            pcntr_text_comma(json);
            pcntr_text_json(json, "", pcntr_counter_names[counter]);
            pcntr_text_json(json, ":{\"source\":", provenance.source);
            pcntr_text_json(json, ",\"fidelity\":", provenance.fidelity);
            if (provenance.reason)
                pcntr_text_json(json, ",\"reason\":", provenance.reason);
            pcntr_text_add(json, "}");
        }
        pcntr_text_add(json, "}");
    }
    pcntr_text_add(json, "}");
}

static void add_contexts(struct pcntr_text *json)
{
    pcntr_text_add(json, ",\n\"contexts\":[");
    PCNTR_EACH (record, pcntr_context_records) {
        char name[PCNTR_NAME_SIZE];
        char key[17];
        snprintf(key, sizeof key, "%016" PRIx64, record->key);
        pcntr_text_comma(json);
        pcntr_text_json(json, "{\"name\":", pcntr_name_text(record->name, name));
        pcntr_text_json(json, ",\"kind\":", record->kind);
        pcntr_text_number(json, ",\"created_ns\":", record->created_ns);
        pcntr_text_optional(json, ",\"removed_ns\":", record->removed_ns, record->removed_ns, "null");
        pcntr_text_optional(json, ",\"site\":", record->site, record->site, "null");
        pcntr_text_number(json, ",\"group\":", (uint64_t)record->group->index);
        pcntr_text_json(json, ",\"key\":", record->key ? key : NULL);
        pcntr_text_json(json, ",\"peak\":", record->shared ? "bound" : "exact");
        pcntr_text_add(json, "}");
    }
    pcntr_text_number(json, "],\"contexts_folded\":", pcntr_contexts_folded);
}

static void add_groups(struct pcntr_text *json)
{
    pcntr_text_add(json, ",\n\"groups\":[");
    PCNTR_EACH (group, pcntr_groups) {
        pcntr_text_comma(json);
        pcntr_text_number(json, "{\"size\":", (uint64_t)group->size);
        if (group->members) {
            pcntr_text_add(json, ",\"members\":[");
            for (int rank = 0; rank < group->size; rank++) {
                int pe = group->members[rank];
                pcntr_text_optional(json, rank ? "," : "", pe != PCNTR_NO_PE, (uint64_t)pe, "null");
            }
            pcntr_text_add(json, "]");
        } else {
            pcntr_text_number(json, ",\"first\":", (uint64_t)group->first);
            pcntr_text_number(json, group->stride < 0 ? ",\"stride\":-" : ",\"stride\":",
                              (uint64_t)(group->stride < 0 ? -group->stride : group->stride));
        }
        pcntr_text_add(json, "}");
    }
    pcntr_text_add(json, "]");
}

static void add_phases(struct pcntr_text *json)
{
    pcntr_text_add(json, ",\n\"phases\":[");
    for (uint32_t id = 1; id < pcntr_phase_count; id++) {
        pcntr_text_comma(json);
        pcntr_text_number(json, "{\"id\":", id);
        pcntr_text_json(json, ",\"name\":", pcntr_phases[id].name);
        pcntr_text_number(json, ",\"parent\":", pcntr_phases[id].parent);
        pcntr_text_add(json, "}");
    }
    pcntr_text_add(json, "]");
}

static void add_warnings(struct pcntr_text *json)
{
    pcntr_text_add(json, ",\n\"warnings\":[");
    PCNTR_EACH (warning, pcntr_warnings) {
        pcntr_text_comma(json);
        pcntr_text_json(json, "{\"id\":", warning->id);
        pcntr_text_json(json, ",\"message\":", warning->message);
        pcntr_text_add(json, "}");
    }
    pcntr_text_add(json, "]");
}

void pcntr_format_metadata(struct pcntr_text *json, const struct pcntr_progress *progress)
{
    add_identity(json);
    pcntr_lock();
    add_progress(json, progress);
    add_runtimes(json);
    add_provenance(json);
    add_contexts(json);
    add_groups(json);
    add_phases(json);
    PCNTR_EACH (extension, pcntr_extensions)
        if (extension->describe)
            extension->describe(json);
    pcntr_unlock();
    add_warnings(json);
    pcntr_text_add(json, "}\n");
}

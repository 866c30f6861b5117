#include "collector/metadata.h"

#include <sys/resource.h>

#include "base/log.h"
#include "base/safe_list.h"
#include "base/settings.h"
#include "collector/code/code.h"
#include "collector/modules.h"
#include "collector/output/directory.h"
#include "collector/output/output.h"
#include "collector/sampler.h"
#include "collector/standstill.h"
#include "config.h"
#include "core/context.h"
#include "core/phase.h"
#include "core/trips.h"

struct pcntr_edge pcntr_init_edge, pcntr_finalize_edge;

static uint64_t peak_bytes_at_start;

static uint64_t peak_bytes(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_maxrss * 1024;
}

void pcntr_note_memory_at_start(void)
{
    peak_bytes_at_start = peak_bytes();
}

static void add_anchor(struct pcntr_document *metadata, const char *key, struct pcntr_anchor anchor)
{
    pcntr_doc_object(metadata, key);
    pcntr_doc_number(metadata, "monotonic_ns", anchor.monotonic_ns);
    pcntr_doc_number(metadata, "realtime_ns", anchor.realtime_ns);
    pcntr_doc_end(metadata);
}

static void add_edge(struct pcntr_document *metadata, const char *key, const struct pcntr_edge *edge)
{
    if (!edge->call)
        return;
    pcntr_doc_object(metadata, key);
    pcntr_doc_text(metadata, "call", edge->call);
    uint64_t until_ns = edge->returned_ns ? edge->returned_ns : pcntr_clock(CLOCK_MONOTONIC);
    pcntr_doc_number(metadata, "ns", pcntr_ahead(until_ns, edge->began_ns));
    pcntr_doc_flag(metadata, "returned", edge->returned_ns);
    pcntr_doc_end(metadata);
}

static void add_process(struct pcntr_document *metadata, const struct pcntr_identity *identity)
{
    pcntr_doc_number(metadata, "format", pcntr_output_format());
    pcntr_doc_text(metadata, "version", PACKAGE_VERSION);
    pcntr_doc_text(metadata, "run_id", pcntr_directory_run_id());
    pcntr_doc_number(metadata, "pe", (uint64_t)identity->destination.pe);
    pcntr_doc_number(metadata, "pes", (uint64_t)identity->pes);
    pcntr_describe_process(metadata, identity);
    pcntr_doc_break(metadata);
}

static void add_identity(struct pcntr_document *metadata)
{
    add_process(metadata, &pcntr_identity);
    pcntr_doc_object(metadata, "clock");
    add_anchor(metadata, "start", pcntr_process.start);
    add_anchor(metadata, "last", pcntr_anchor_now());
    pcntr_describe_clock_domain(metadata, "domain");
    pcntr_doc_flag(metadata, "trips", pcntr_may_span_hosts);
    pcntr_doc_end(metadata);
    pcntr_doc_break(metadata);
    pcntr_doc_object(metadata, "settings");
    const char *name;
    const char *in_force;
    for (size_t at = 0; pcntr_setting_at(at, &name, &in_force); at++)
        pcntr_doc_text(metadata, name, in_force);
    pcntr_doc_end(metadata);
    pcntr_doc_break(metadata);
    pcntr_doc_list(metadata, "modules");
    pcntr_modules_describe(metadata);
    pcntr_doc_end(metadata);
}

static void add_progress(struct pcntr_document *metadata, const struct pcntr_progress *progress)
{
    const struct pcntr_sampler *sampler = &pcntr_sampler;
    pcntr_doc_break(metadata);
    pcntr_doc_flag(metadata, "finished", progress->finished);
    pcntr_doc_text(metadata, "ended_by", progress->ended_by);
    pcntr_doc_optional(metadata, "end_ns", sampler->ended_ns, sampler->ended_ns);
    add_edge(metadata, "init", &pcntr_init_edge);
    add_edge(metadata, "finalize", &pcntr_finalize_edge);
    pcntr_doc_flag(metadata, "time_series", sampler->keeps_time_series);
    pcntr_doc_flag(metadata, "direct_access", pcntr_process.direct_access);
    pcntr_doc_break(metadata);
    pcntr_doc_object(metadata, "collector");
    pcntr_doc_number(metadata, "interval_ns", pcntr_max(progress->interval_ns, sampler->forced_gap_ns));
    pcntr_doc_optional(metadata, "median_interval_ns", sampler->gaps.count, pcntr_gaps_median(&sampler->gaps));
    pcntr_doc_number(metadata, "wakeups", sampler->wakeups);
    pcntr_doc_number(metadata, "rows", sampler->total_rows);
    pcntr_doc_number(metadata, "dropped_samples", sampler->dropped_samples);
    pcntr_doc_number(metadata, "cpu_ns", progress->cpu_ns);
    pcntr_doc_end(metadata);
    pcntr_code_describe(metadata);
}

/* A list on a line of its own. */
static void add_list(struct pcntr_document *metadata, const char *key, void (*add_items)(struct pcntr_document *))
{
    pcntr_doc_break(metadata);
    pcntr_doc_list(metadata, key);
    add_items(metadata);
    pcntr_doc_end(metadata);
}

static void add_runtimes(struct pcntr_document *metadata)
{
    PCNTR_EACH (runtime, pcntr_process.runtimes) {
        pcntr_doc_object(metadata, NULL);
        pcntr_doc_text(metadata, "api", runtime->api);
        pcntr_doc_text(metadata, "name", runtime->name);
        pcntr_doc_text(metadata, "thread_level", runtime->thread_level);
        pcntr_doc_end(metadata);
    }
}

static void add_provenance(struct pcntr_document *metadata)
{
    pcntr_doc_break(metadata);
    pcntr_doc_object(metadata, "counters");
    for (int layer = 0; layer < PCNTR_LAYERS; layer++) {
        pcntr_doc_object(metadata, pcntr_layer_names[layer]);
        for (int counter = 0; counter < PCNTR_COUNTERS; counter++) {
            struct pcntr_provenance provenance = pcntr_provenance_of(layer, counter);
            pcntr_doc_object(metadata, pcntr_counter_names[counter]);
            pcntr_doc_text(metadata, "source", provenance.source);
            pcntr_doc_text(metadata, "fidelity", provenance.fidelity);
            if (provenance.reason)
                pcntr_doc_text(metadata, "reason", provenance.reason);
            pcntr_doc_end(metadata);
        }
        pcntr_doc_end(metadata);
    }
    pcntr_doc_end(metadata);
}

static void add_context(struct pcntr_document *metadata, size_t index)
{
    const struct pcntr_context_record *record = pcntr_context_record_at(index);
    uint64_t removed_ns = PCNTR_LOAD(record->removed_ns);
    char name[PCNTR_NAME_SIZE];
    pcntr_doc_object(metadata, NULL);
    pcntr_doc_text(metadata, "name", pcntr_name_text((struct pcntr_name){record->scope, record->number}, name));
    pcntr_doc_text(metadata, "kind", record->kind);
    pcntr_doc_number(metadata, "created_ns", record->created_ns);
    pcntr_doc_optional(metadata, "removed_ns", removed_ns, removed_ns);
    pcntr_doc_optional(metadata, "site", record->site, record->site);
    pcntr_doc_number(metadata, "group", (uint64_t)record->group);
    pcntr_doc_hash(metadata, "key", record->key);
    pcntr_doc_text(metadata, "peak", PCNTR_LOAD(record->shared) ? "bound" : "exact");
    pcntr_doc_end(metadata);
}

static void add_contexts(struct pcntr_document *metadata)
{
    static struct pcntr_doc_items contexts = {.add = add_context};
    contexts.count = pcntr_context_records;
    pcntr_doc_items(metadata, &contexts);
}

static void add_groups(struct pcntr_document *metadata)
{
    PCNTR_EACH (group, pcntr_groups)
        pcntr_describe_group(metadata, NULL, group);
}

static void add_phases(struct pcntr_document *metadata)
{
    for (uint32_t id = 1; id < pcntr_phase_count; id++) {
        pcntr_doc_object(metadata, NULL);
        pcntr_doc_number(metadata, "id", id);
        pcntr_doc_text(metadata, "name", pcntr_phases[id].name);
        pcntr_doc_number(metadata, "parent", pcntr_phases[id].parent);
        pcntr_doc_end(metadata);
    }
}

static void add_omissions(struct pcntr_document *metadata)
{
    PCNTR_EACH (omission, pcntr_omissions) {
        pcntr_doc_object(metadata, NULL);
        pcntr_doc_text(metadata, "action", omission->action);
        pcntr_doc_text(metadata, "subject", omission->subject);
        pcntr_doc_text(metadata, "lacks", omission->lacks);
        pcntr_doc_end(metadata);
    }
}

static void add_warnings(struct pcntr_document *metadata)
{
    PCNTR_EACH (warning, pcntr_warnings) {
        pcntr_doc_object(metadata, NULL);
        pcntr_doc_text(metadata, "id", warning->id);
        pcntr_doc_text(metadata, "message", warning->message);
        pcntr_doc_end(metadata);
    }
}

void pcntr_describe_init(struct pcntr_document *metadata, const struct pcntr_identity *launched, const char *api,
                         const struct pcntr_edge *init)
{
    add_process(metadata, launched);
    pcntr_doc_object(metadata, "clock");
    add_anchor(metadata, "last", pcntr_anchor_now());
    pcntr_doc_end(metadata);
    add_edge(metadata, "init", init);
    pcntr_doc_list(metadata, "runtimes");
    pcntr_doc_object(metadata, NULL);
    pcntr_doc_text(metadata, "api", api);
    pcntr_doc_end(metadata);
    pcntr_doc_end(metadata);
}

void pcntr_describe_run(struct pcntr_document *metadata, const struct pcntr_progress *progress)
{
    add_identity(metadata);
    pcntr_doc_number(metadata, "gained_bytes", pcntr_ahead(peak_bytes(), peak_bytes_at_start));
    pcntr_lock();
    add_progress(metadata, progress);
    add_list(metadata, "runtimes", add_runtimes);
    add_provenance(metadata);
    add_list(metadata, "contexts", add_contexts);
    pcntr_doc_number(metadata, "contexts_folded", pcntr_contexts_folded);
    add_list(metadata, "groups", add_groups);
    add_list(metadata, "phases", add_phases);
    PCNTR_EACH_EXTENSION (extension) {
        pcntr_doc_break(metadata);
        if (extension->add_metadata)
            extension->add_metadata(metadata);
    }
    pcntr_unlock();
    pcntr_describe_standstill(metadata);
    add_list(metadata, "left_out", add_omissions);
    add_list(metadata, "warnings", add_warnings);
    if (progress->ended_by) {
        pcntr_doc_break(metadata);
        pcntr_output_describe(metadata, "tables");
    }
}

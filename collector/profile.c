#include "collector/profile.h"

#include "collector/modules.h"
#include "core/ledger.h"
#include "core/phase.h"

static void add_peer_row(const struct pcntr_ledger_row *row, void *argument)
{
    struct pcntr_text *csv = argument;
    char name[PCNTR_NAME_SIZE];
    if (csv->size == 0)
        pcntr_text_add(csv, "pe,phase,context,peer,writes,reads,bytes_written,bytes_read\n");
    pcntr_text_number(csv, "", (uint64_t)pcntr_process.pe);
    pcntr_text_number(csv, ",", row->phase);
    pcntr_text_add(csv, ",");
    pcntr_text_add(csv, pcntr_name_text(row->context, name));
    pcntr_text_optional(csv, ",", row->pe != PCNTR_NO_PE, (uint64_t)row->pe, "");
    pcntr_text_number(csv, ",", row->traffic[PCNTR_WRITE].operations);
    pcntr_text_number(csv, ",", row->traffic[PCNTR_READ].operations);
    pcntr_text_number(csv, ",", row->traffic[PCNTR_WRITE].bytes);
    pcntr_text_number(csv, ",", row->traffic[PCNTR_READ].bytes);
    pcntr_text_add(csv, "\n");
}

void pcntr_format_peers(struct pcntr_text *csv)
{
    pcntr_ledger_visit(add_peer_row, csv);
}

void pcntr_format_phase_times(struct pcntr_text *json, uint64_t now)
{
    pcntr_text_number(json, "{\"time_ns\":", now);
    pcntr_text_add(json, ",\n\"phases\":[");
    for (uint32_t id = 0; id < pcntr_phase_count; id++) {
        const struct pcntr_phase *phase = &pcntr_phases[id];
        uint64_t still_running = id == pcntr_current_phase ? pcntr_ahead(now, pcntr_phase_since_ns) : 0;
        pcntr_text_comma(json);
        pcntr_text_number(json, "{\"phase\":", id);
        pcntr_text_number(json, ",\"entries\":", id ? phase->entries : 1);
        pcntr_text_number(json, ",\"ns\":", phase->ns + still_running);
        /* A wake-up stands for a whole interval, which can be longer than the phase it fell in. */
        pcntr_text_number(json, ",\"library_ns\":", pcntr_min(phase->library_ns, phase->ns + still_running));
        pcntr_text_add(json, "}");
    }
    pcntr_text_add(json, "],\n\"sites\":[");
}

static void add_transfers(struct pcntr_text *json, const struct pcntr_site *site)
{
    const struct pcntr_site_transfers *transfers = site->transfers;
    char name[PCNTR_NAME_SIZE];
    bool one_context = PCNTR_LOAD(transfers->has_context) && !PCNTR_LOAD(site->several_contexts);
    if (site->call->atomic)
        pcntr_text_add(json, ",\"atomic\":true");
    pcntr_text_bool(json, ",\"blocking\":", site->call->blocking);
    pcntr_text_json(json, ",\"context\":", one_context ? pcntr_name_text(transfers->context, name) : NULL);
    pcntr_text_number(json, ",\"self_calls\":", PCNTR_LOAD(transfers->self_calls));
    pcntr_text_number(json, ",\"during_writes\":", PCNTR_LOAD(transfers->during[PCNTR_WRITE]));
    pcntr_text_number(json, ",\"during_reads\":", PCNTR_LOAD(transfers->during[PCNTR_READ]));
    pcntr_text_add(json, ",\"sizes\":{");
    for (int bin = 0; bin < PCNTR_SIZE_BINS; bin++) {
        uint64_t calls = PCNTR_LOAD(transfers->sizes[bin]);
        if (!calls)
            continue;
        pcntr_text_comma(json);
        pcntr_text_number(json, "\"", (UINT64_C(1) << bin) / 2);
        pcntr_text_number(json, "\":", calls);
    }
    pcntr_text_add(json, "},\"order\":[");
    for (int at = 0, size = PCNTR_LOAD(transfers->order_size); at < size; at++)
        pcntr_text_number(json, at ? "," : "", (uint64_t)transfers->order[at]);
    pcntr_text_bool(json, "],\"order_complete\":", !PCNTR_LOAD(transfers->order_cut));
}

static void add_stack(struct pcntr_text *json, const struct pcntr_stack *stack)
{
    uint64_t module;
    uint64_t offset;
    pcntr_text_comma(json);
    pcntr_text_number(json, "{\"calls\":", PCNTR_LOAD(stack->calls));
    if (PCNTR_LOAD(stack->bytes))
        pcntr_text_number(json, ",\"bytes\":", PCNTR_LOAD(stack->bytes));
    pcntr_text_add(json, ",\"frames\":[");
    for (int at = 0; at < stack->depth && pcntr_module_locate(stack->frames[at], &module, &offset); at++) {
        pcntr_text_number(json, at ? ",[" : "[", module);
        pcntr_text_number(json, ",", offset);
        pcntr_text_add(json, "]");
    }
    pcntr_text_add(json, "]}");
}

static void add_site(struct pcntr_text *json, const struct pcntr_site *site)
{
    uint64_t module = 0;
    uint64_t offset = 0;
    bool located = pcntr_module_locate(site->address, &module, &offset);
    pcntr_text_comma(json);
    pcntr_text_number(json, "\n{\"id\":", site->id);
    pcntr_text_number(json, ",\"thread\":", site->thread->id);
    pcntr_text_number(json, ",\"phase\":", site->phase);
    pcntr_text_json(json, ",\"call\":", site->call->name);
    pcntr_text_json(json, ",\"kind\":", site->call->kind);
    pcntr_text_optional(json, ",\"module\":", located, module, "null");
    pcntr_text_optional(json, ",\"offset\":", located, offset, "null");
    pcntr_text_number(json, ",\"calls\":", pcntr_site_calls(site));
    pcntr_text_number(json, ",\"bytes\":", PCNTR_LOAD(site->bytes));
    pcntr_text_number(json, ",\"ns\":", PCNTR_LOAD(site->ns));
    if (site->transfers)
        add_transfers(json, site);
    pcntr_text_add(json, ",\"stacks\":[");
    PCNTR_EACH (stack, site->stacks)
        add_stack(json, stack);
    pcntr_text_add(json, "]}");
}

void pcntr_format_sites(struct pcntr_text *json)
{
    PCNTR_EACH (site, pcntr_sites)
        add_site(json, site);
    pcntr_text_add(json, "]}\n");
}

uint64_t pcntr_activity(void)
{
    uint64_t activity = pcntr_phase_since_ns;
    PCNTR_EACH (site, pcntr_sites)
        activity += pcntr_site_calls(site);
    return activity;
}

#include "collector/profile.h"

#include "base/digits.h"
#include "base/settings.h"
#include "collector/code/path.h"
#include "collector/modules.h"
#include "collector/states.h"
#include "core/batches.h"
#include "core/ledger.h"
#include "core/phase.h"
#include "core/thread.h"

PCNTR_DECLARE_TABLE(peers, {.name = "pe"}, {"phase", .role = PCNTR_KEY},
                    {"context", PCNTR_NAME, PCNTR_KEY, pcntr_scope_names}, {"peer", .role = PCNTR_KEY},
                    {"writes", .role = PCNTR_SUM}, {"reads", .role = PCNTR_SUM}, {"bytes_written", .role = PCNTR_SUM},
                    {"bytes_read", .role = PCNTR_SUM});

const struct pcntr_table *const pcntr_peers_table = &peers_table;

/* As they were with the phases' times, since sampling goes on while the sites are described. */
static struct pcntr_text site_times;

static void add_peer_row(const struct pcntr_ledger_row *row, void *packed)
{
    const uint64_t cells[PCNTR_COUNT_OF(peers_columns)] = {
        (uint64_t)pcntr_process.pe,           row->phase,
        pcntr_name_as_cell(row->context),     pcntr_if_known(row->pe != PCNTR_NO_PE, (uint64_t)row->pe),
        row->traffic[PCNTR_WRITE].operations, row->traffic[PCNTR_READ].operations,
        row->traffic[PCNTR_WRITE].bytes,      row->traffic[PCNTR_READ].bytes};
    pcntr_pack(packed, cells, PCNTR_COUNT_OF(cells));
}

void pcntr_list_peers(struct pcntr_packed_rows *rows)
{
    rows->table = &peers_table;
    pcntr_text_clear(&rows->bytes);
    pcntr_ledger_visit(add_peer_row, &rows->bytes);
}

void pcntr_describe_phase_times(struct pcntr_document *document, uint64_t now)
{
    pcntr_copy_site_times(&site_times);
    pcntr_doc_number(document, "time_ns", now);
    pcntr_doc_break(document);
    pcntr_doc_list(document, "phases");
    for (uint32_t id = 0; id < pcntr_phase_count; id++) {
        const struct pcntr_phase *phase = &pcntr_phases[id];
        uint64_t ns = phase->ns + (id == pcntr_current_phase ? pcntr_ahead(now, pcntr_phase_since_ns) : 0);
        pcntr_doc_object(document, NULL);
        pcntr_doc_number(document, "phase", id);
        pcntr_doc_number(document, "entries", id ? phase->entries : 1);
        pcntr_doc_number(document, "ns", ns);
        /* A wake-up stands for a whole interval, which can be longer than the phase it fell in. */
        pcntr_doc_number(document, "library_ns", pcntr_min(pcntr_phase_library_ns(id), ns));
        pcntr_doc_end(document);
    }
    pcntr_doc_end(document);
}

static void add_sizes(struct pcntr_document *document, const char *key, const uint64_t sizes[PCNTR_SIZE_BINS])
{
    pcntr_doc_object(document, key);
    for (int bin = 0; bin < PCNTR_SIZE_BINS; bin++) {
        char size[PCNTR_NUMBER_ROOM + 1];
        uint64_t calls = PCNTR_LOAD(sizes[bin]);
        if (!calls)
            continue;
        *pcntr_put_number(size, (UINT64_C(1) << bin) / 2) = '\0';
        pcntr_doc_number(document, size, calls);
    }
    pcntr_doc_end(document);
}

static void add_batches(struct pcntr_document *document, const struct pcntr_batches *batches)
{
    struct pcntr_batch_totals totals = pcntr_batch_totals_of(batches);
    pcntr_doc_number(document, "batched_calls", totals.operations);
    pcntr_doc_number(document, "batches", totals.batches);
    pcntr_doc_number(document, "peer_batches", totals.peer_batches);
    pcntr_doc_list(document, "completed_by");
    for (int at = 0; at < PCNTR_MOST_COMPLETERS && PCNTR_LOAD(batches->completers[at].site); at++) {
        pcntr_doc_list(document, NULL);
        pcntr_doc_number(document, NULL, batches->completers[at].site->id);
        pcntr_doc_number(document, NULL, PCNTR_LOAD(batches->completers[at].operations));
        pcntr_doc_end(document);
    }
    pcntr_doc_end(document);
}

/* Each only where the site has it. */
static void add_measures(struct pcntr_document *document, const struct pcntr_site *site)
{
    const struct pcntr_site_payload *payload = PCNTR_LOAD(site->payload);
    if (payload) {
        pcntr_doc_number(document, "payload_bytes", PCNTR_LOAD(payload->bytes));
        add_sizes(document, "payload_sizes", payload->sizes);
    }
    if (pcntr_call_has(site->call, PCNTR_CALL_POLLS))
        pcntr_doc_number(document, "found", PCNTR_LOAD(site->found));
    if (PCNTR_LOAD(site->layout.calls)) {
        pcntr_doc_number(document, "strided_calls", PCNTR_LOAD(site->layout.calls));
        pcntr_doc_number(document, "strided_blocks", PCNTR_LOAD(site->layout.blocks));
        pcntr_doc_number(document, "strided_bytes", PCNTR_LOAD(site->layout.bytes));
    }
    if (PCNTR_LOAD(site->moved.gaps)) {
        pcntr_doc_number(document, "gaps", PCNTR_LOAD(site->moved.gaps));
        pcntr_doc_number(document, "gap_operations", PCNTR_LOAD(site->moved.traffic.operations));
        pcntr_doc_number(document, "gap_bytes", PCNTR_LOAD(site->moved.traffic.bytes));
    }
    if (site->transfers && PCNTR_LOAD(site->transfers->batches))
        add_batches(document, site->transfers->batches);
}

static void add_transfers(struct pcntr_document *document, const struct pcntr_site *site)
{
    const struct pcntr_site_transfers *transfers = site->transfers;
    char name[PCNTR_NAME_SIZE];
    bool one_context = PCNTR_LOAD(transfers->has_context) && !PCNTR_LOAD(site->several_contexts);
    if (pcntr_call_has(site->call, PCNTR_CALL_ATOMIC))
        pcntr_doc_flag(document, "atomic", true);
    pcntr_doc_flag(document, "blocking", pcntr_call_has(site->call, PCNTR_CALL_BLOCKING));
    pcntr_doc_text(document, "context", one_context ? pcntr_name_text(transfers->context, name) : NULL);
    pcntr_doc_number(document, "self_calls", PCNTR_LOAD(transfers->self_calls));
    if (PCNTR_LOAD(transfers->no_op_calls))
        pcntr_doc_number(document, "no_op_calls", PCNTR_LOAD(transfers->no_op_calls));
    pcntr_doc_number(document, "during_writes", PCNTR_LOAD(transfers->during[PCNTR_WRITE]));
    pcntr_doc_number(document, "during_reads", PCNTR_LOAD(transfers->during[PCNTR_READ]));
    add_sizes(document, "sizes", transfers->sizes);
    pcntr_doc_list(document, "order");
    for (int at = 0, size = PCNTR_LOAD(transfers->order_size); at < size; at++)
        pcntr_doc_number(document, NULL, (uint64_t)transfers->order[at]);
    pcntr_doc_end(document);
    pcntr_doc_flag(document, "order_complete", !PCNTR_LOAD(transfers->order_cut));
}

static void add_stack(struct pcntr_document *document, const struct pcntr_stack *stack)
{
    pcntr_doc_object(document, NULL);
    pcntr_doc_number(document, "calls", PCNTR_LOAD(stack->calls));
    if (PCNTR_LOAD(stack->bytes))
        pcntr_doc_number(document, "bytes", PCNTR_LOAD(stack->bytes));
    pcntr_doc_list(document, "frames");
    for (int at = 0; at < stack->depth + stack->python_depth; at++) {
        pcntr_doc_list(document, NULL);
        pcntr_describe_place(document, stack->places[at]);
        pcntr_doc_end(document);
    }
    pcntr_doc_end(document);
    pcntr_doc_end(document);
}

void pcntr_describe_traits(struct pcntr_document *document, const struct pcntr_call *call)
{
    pcntr_doc_list(document, "traits");
#define PCNTR_TRAIT(name, word)                                                                                        \
    if (pcntr_call_has(call, PCNTR_CALL_##name))                                                                       \
        pcntr_doc_text(document, NULL, word);
#include "core/traits.def"
#undef PCNTR_TRAIT
    pcntr_doc_end(document);
}

static void add_site(struct pcntr_document *document, const struct pcntr_site *site)
{
    uint64_t module = 0;
    uint64_t offset = 0;
    bool located = pcntr_module_place(site->module, site->address, &module, &offset);
    pcntr_doc_break(document);
    pcntr_doc_object(document, NULL);
    pcntr_doc_number(document, "id", site->id);
    pcntr_doc_number(document, "thread", site->thread->id);
    pcntr_doc_number(document, "phase", site->phase);
    pcntr_doc_text(document, "call", site->call->name);
    pcntr_doc_text(document, "kind", site->call->kind);
    pcntr_describe_traits(document, site->call);
    pcntr_doc_optional(document, "module", located, module);
    pcntr_doc_optional(document, "offset", located, offset);
    pcntr_doc_number(document, "calls", pcntr_site_calls(site));
    pcntr_doc_number(document, "bytes", PCNTR_LOAD(site->bytes));
    bool was_sampled = site->id < site_times.size / sizeof(uint64_t);
    pcntr_doc_number(document, "ns", was_sampled ? ((const uint64_t *)site_times.data)[site->id] : 0);
    if (site->transfers)
        add_transfers(document, site);
    add_measures(document, site);
    pcntr_doc_list(document, "stacks");
    PCNTR_EACH (stack, site->stacks)
        add_stack(document, stack);
    pcntr_doc_end(document);
    pcntr_doc_end(document);
}

void pcntr_describe_sites(struct pcntr_document *document)
{
    pcntr_doc_break(document);
    pcntr_doc_list(document, "sites");
    PCNTR_EACH (site, pcntr_sites)
        add_site(document, site);
    pcntr_doc_end(document);
    if (!pcntr_settings()->stacks)
        return;
    pcntr_doc_break(document);
    pcntr_doc_list(document, "frames");
    pcntr_describe_frames(document);
    pcntr_doc_end(document);
    /* Last, so that it has all the functions that the others name. */
    pcntr_doc_list(document, "python");
    pcntr_describe_python(document);
    pcntr_doc_end(document);
}

uint64_t pcntr_activity(void)
{
    return pcntr_phase_since_ns + pcntr_frames_kept() + pcntr_calls_seen();
}

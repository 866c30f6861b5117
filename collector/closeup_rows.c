#include "collector/closeup_rows.h"

static const struct pcntr_column closeups_columns[] = {
    {.name = "time_ns"},
    {.name = "pe"},
    {.name = "closeup"},
    {.name = "site"},
    {"context", PCNTR_NAME, .names = pcntr_scope_names},
    {"layer", PCNTR_NAME, .names = pcntr_layer_names},
#define PCNTR_COUNTER(ID, column) {.name = #column},
#include "core/counters.def"
#undef PCNTR_COUNTER
    {.name = "ops_q0"},
    {.name = "ops_q1"},
    {.name = "ops_q2"},
    {.name = "ops_q3"},
    {.name = "bytes_q0"},
    {.name = "bytes_q1"},
    {.name = "bytes_q2"},
    {.name = "bytes_q3"},
};

const struct pcntr_table *const pcntr_closeups_table = &(const struct pcntr_table){
    .name = "closeups", .columns = closeups_columns, .width = PCNTR_COUNT_OF(closeups_columns)};

enum { MOST_CONTEXTS = 32, MOST_OWN_SERIES = 8, LEADING_COLUMNS = 6 };

struct followed {
    struct pcntr_name name;
    struct pcntr_sample start;
    uint64_t latest[PCNTR_COUNTERS];
};

static struct {
    struct pcntr_context *context; /* NULL once it has been freed */
    struct followed layers[PCNTR_LAYERS];
    bool has_fabric;
} contexts[MOST_CONTEXTS];

/* The series of no context. An endpoint's can be freed at any time, so they are found again by name. */
static struct followed own_series[MOST_OWN_SERIES];

static int context_count, own_count;
static bool has_fabric;
static uint64_t closeup;
static struct pcntr_rows rows;

/* Series numbered 0 are known only as a sum, which is not kept up to date between samples. */
static bool can_follow(const struct pcntr_series *series)
{
    return series && series->link &&
           (series->name.number || series->name.scope == PCNTR_DEFAULT || series->name.scope == PCNTR_PE);
}

static void add_row(const struct followed *followed, pcntr_layer_t layer, const struct pcntr_sample *sample,
                    uint64_t site, uint64_t now)
{
    uint64_t row[PCNTR_COUNT_OF(closeups_columns)] = {now,  (uint64_t)pcntr_process.pe,         closeup,
                                                      site, pcntr_name_as_cell(followed->name), layer};
    uint64_t *cell = row + LEADING_COLUMNS;
    const struct pcntr_sample *start = &followed->start;
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        *cell++ = pcntr_if_known((sample->known & start->known) >> counter & 1,
                                 pcntr_ahead(sample->counters[counter], start->counters[counter]));
    for (int quarter = 0; quarter < PCNTR_QUARTERS; quarter++) {
        const struct pcntr_traffic *to = &sample->quarters[quarter], *from = &start->quarters[quarter];
        cell[quarter] = pcntr_if_known(layer == PCNTR_LAYER_CALL, to->operations - from->operations);
        cell[PCNTR_QUARTERS + quarter] = pcntr_if_known(layer == PCNTR_LAYER_CALL, to->bytes - from->bytes);
    }
    pcntr_add_cells(&rows, row, PCNTR_COUNT_OF(row));
}

static void follow(struct followed *followed, struct pcntr_series *series, uint64_t now)
{
    struct pcntr_sample sample;
    pcntr_series_read(series, &sample, false);
    followed->name = series->name;
    followed->start = sample;
    memcpy(followed->latest, sample.counters, sizeof sample.counters);
    uint64_t *start = followed->start.counters;
    start[PCNTR_ISSUED_WRITE] -= pcntr_sample_pending(&sample, PCNTR_WRITE);
    start[PCNTR_ISSUED_READ] -= pcntr_sample_pending(&sample, PCNTR_READ);
    start[PCNTR_DELIVERED_WRITE] = start[PCNTR_COMPLETED_WRITE];
    has_fabric = has_fabric || series->layer == PCNTR_LAYER_FABRIC;
    add_row(followed, series->layer, &sample, PCNTR_UNKNOWN, now);
}

void pcntr_closeup_rows_begin(uint64_t number, uint64_t now)
{
    rows.table = pcntr_closeups_table;
    pcntr_text_clear(&rows.cells);
    closeup = number;
    context_count = own_count = 0;
    has_fabric = false;
    for (struct pcntr_series *series = pcntr_sampled_series;
         series && !pcntr_series_has_context(series) && own_count < MOST_OWN_SERIES; series = series->next)
        if (can_follow(series))
            follow(&own_series[own_count++], series, now);
}

bool pcntr_closeup_rows_follow(struct pcntr_context *context, uint64_t now)
{
    for (int at = 0; at < context_count; at++)
        if (contexts[at].context == context)
            return true;
    if (context_count == MOST_CONTEXTS || !can_follow(&context->series))
        return false;
    __auto_type added = &contexts[context_count++];
    added->context = context;
    added->has_fabric = can_follow(context->fabric);
    follow(&added->layers[PCNTR_LAYER_CALL], &context->series, now);
    if (added->has_fabric)
        follow(&added->layers[PCNTR_LAYER_FABRIC], context->fabric, now);
    return true;
}

void pcntr_closeup_rows_forget(const struct pcntr_context *context)
{
    for (int at = 0; at < context_count; at++)
        if (contexts[at].context == context)
            contexts[at].context = NULL;
}

static bool sample_series(struct followed *followed, struct pcntr_series *series, uint64_t site, uint64_t now)
{
    struct pcntr_sample sample;
    pcntr_series_read(series, &sample, false);
    if (memcmp(followed->latest, sample.counters, sizeof sample.counters) == 0)
        return false;
    memcpy(followed->latest, sample.counters, sizeof sample.counters);
    add_row(followed, series->layer, &sample, site, now);
    return true;
}

uint64_t pcntr_closeup_rows_sample(uint64_t site, uint64_t now)
{
    uint64_t added = 0;
    for (int at = 0; at < context_count; at++) {
        struct pcntr_context *context = contexts[at].context;
        /* The program can remove a context from sampling meanwhile. */
        if (!context || !context->series.link)
            continue;
        added += sample_series(&contexts[at].layers[PCNTR_LAYER_CALL], &context->series, site, now);
        if (context->fabric && contexts[at].has_fabric)
            added += sample_series(&contexts[at].layers[PCNTR_LAYER_FABRIC], context->fabric, site, now);
    }
    for (struct pcntr_series *series = pcntr_sampled_series; own_count && series && !pcntr_series_has_context(series);
         series = series->next)
        for (int at = 0; at < own_count; at++)
            if (pcntr_name_as_cell(own_series[at].name) == pcntr_name_as_cell(series->name))
                added += sample_series(&own_series[at], series, site, now);
    return added;
}

bool pcntr_closeup_rows_have_fabric(void)
{
    return has_fabric;
}

void pcntr_closeup_rows_move_to(struct pcntr_rows *to)
{
    pcntr_move_rows(to, &rows);
}

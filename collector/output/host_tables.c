#include "collector/output/host_tables.h"

#include "collector/output/csv.h"

#define TABLE_COLUMN "table"

/* The files are made at the start, when the sources of these tables may not have joined yet, or not be loaded.
 * test/integration/test_host_layout.py holds the lists to the tables. */
static const char *const messages_columns[] = {
    "time_ns",           "pe",
    "communicator",      "peer",
    "issued_send",       "completed_send",
    "bytes_sent",        "issued_receive",
    "completed_receive", "bytes_received",
};
static const char *const events_columns[] = {
    "time_ns",       "pe",           TABLE_COLUMN,   "phase",        "sampling",       "thread",
    "call",          "site",         "since_ns",     "moved_ns",     "closeup",        "end_ns",
    "opening_site",  "opening_call", "closing_site", "closing_call", "new_sites",      "stretch_ns",
    "communicator",  "unexpected",   "posted",       "issued_send",  "completed_send", "bytes_sent",
    "unsized_sends", "trip",         "id",
};

static const struct file {
    const char *table;
    const char *suffix;
    const char *const *columns; /* NULL for those of its table */
    size_t width;
} files[PCNTR_HOST_CSVS] = {
    [PCNTR_SAMPLES_CSV] = {"samples", .suffix = "samples.csv"},
    [PCNTR_PEERS_CSV] = {"peers", .suffix = "peers.csv"},
    [PCNTR_STATES_CSV] = {"states", .suffix = "states.csv"},
    [PCNTR_STEPS_CSV] = {"steps", .suffix = "steps.csv"},
    [PCNTR_CODE_CSV] = {"code", .suffix = "code.csv"},
    [PCNTR_CLOSEUPS_CSV] = {"closeups", .suffix = "closeups.csv"},
    [PCNTR_WAITS_CSV] = {"waits", .suffix = "waits.csv"},
    [PCNTR_MESSAGES_CSV] = {"messages", "messages.csv", messages_columns, PCNTR_COUNT_OF(messages_columns)},
    [PCNTR_EVENTS_CSV] = {NULL, "events.csv", events_columns, PCNTR_COUNT_OF(events_columns)},
};

enum pcntr_host_csv pcntr_host_csv_of(const struct pcntr_table *table)
{
    enum pcntr_host_csv csv = 0;
    while (csv < PCNTR_EVENTS_CSV && strcmp(files[csv].table, table->name) != 0)
        csv++;
    return csv;
}

const char *pcntr_host_csv_suffix(enum pcntr_host_csv csv)
{
    return files[csv].suffix;
}

bool pcntr_host_csv_has_fixed_columns(enum pcntr_host_csv csv)
{
    return files[csv].columns;
}

void pcntr_host_csv_header(struct pcntr_text *text, enum pcntr_host_csv csv, const struct pcntr_table *table)
{
    const struct file *file = &files[csv];
    for (size_t at = 0; at < (file->columns ? file->width : table->width); at++) {
        pcntr_text_add(text, file->columns ? file->columns[at] : table->columns[at].name);
        pcntr_text_add(text, ",");
    }
    pcntr_text_add(text, "whole\n");
}

/* A table in the columns of its file. */
struct spread {
    struct pcntr_column columns[PCNTR_MAX_COLUMNS];
    size_t sources[PCNTR_MAX_COLUMNS]; /* the table's column, or its width where it has none */
    uint64_t fillers[PCNTR_MAX_COLUMNS];
};

static void spread_columns(struct spread *spread, const struct pcntr_table *table, const struct file *file)
{
    for (size_t at = 0; at < file->width; at++) {
        size_t source = 0;
        while (source < table->width && strcmp(table->columns[source].name, file->columns[at]) != 0)
            source++;
        spread->sources[at] = source;
        spread->columns[at] =
            source < table->width ? table->columns[source] : (struct pcntr_column){.type = PCNTR_WORD};
        spread->fillers[at] =
            pcntr_if_known(strcmp(file->columns[at], TABLE_COLUMN) == 0, pcntr_word_cell(table->name));
    }
}

uint64_t pcntr_host_csv_rows(struct pcntr_text *text, const struct pcntr_rows *rows)
{
    static struct pcntr_text cells;
    const struct pcntr_table *table = rows->table;
    const struct file *file = &files[pcntr_host_csv_of(table)];
    if (!file->columns)
        return pcntr_csv_marked_rows(text, rows);
    struct spread spread = {0};
    spread_columns(&spread, table, file);
    pcntr_text_clear(&cells);
    struct pcntr_rows wide = {&(struct pcntr_table){table->name, spread.columns, file->width}, cells};
    for (size_t start = 0; start < rows->cells.size; start += table->width * sizeof(uint64_t)) {
        const uint64_t *row = (const uint64_t *)(rows->cells.data + start);
        uint64_t wide_row[PCNTR_MAX_COLUMNS];
        for (size_t at = 0; at < file->width; at++)
            wide_row[at] = spread.sources[at] < table->width ? row[spread.sources[at]] : spread.fillers[at];
        pcntr_add_cells(&wide, wide_row, file->width);
    }
    wide.cells.failed |= rows->cells.failed;
    cells = wide.cells;
    return pcntr_csv_marked_rows(text, &wide);
}

uint64_t pcntr_host_csv_added_bytes(const struct pcntr_table *table)
{
    enum pcntr_host_csv csv = pcntr_host_csv_of(table);
    uint64_t bytes = strlen(",1") + pcntr_ahead(files[csv].width, table->width);
    return csv == PCNTR_EVENTS_CSV ? bytes + strlen(table->name) : bytes;
}

#include "collector/output/output.h"

#include <stdio.h>

#include "base/io.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/settings.h"
#include "collector/output/csv.h"
#include "collector/output/host_layout.h"
#include "collector/output/pe_layout.h"
#include "collector/output/totals.h"

static struct pcntr_parts parts;
static bool is_open;
static bool has_init_note;

static const struct pcntr_layout *layout(void)
{
    return pcntr_settings()->layout == PCNTR_LAYOUT_HOST ? &pcntr_host_layout : &pcntr_pe_layout;
}

unsigned pcntr_output_format(void)
{
    return layout()->format;
}

uint64_t pcntr_output_size(const struct pcntr_rows *rows, size_t from)
{
    if (rows->cells.size <= from)
        return 0;
    uint64_t count = (rows->cells.size - from) / (rows->table->width * sizeof(uint64_t));
    return pcntr_csv_size(rows, from) + layout()->added_bytes(rows->table, count);
}

static struct pcntr_part *part_of(const struct pcntr_table *table)
{
    PCNTR_EACH_TABLE (part, &parts)
        if (part->table == table)
            return part;
    struct pcntr_part *part = &parts.tables[parts.table_count++];
    part->table = part->waiting.table = table;
    snprintf(part->suffix, sizeof part->suffix, "%s.csv", table->name);
    return part;
}

void pcntr_output_expect(const struct pcntr_table *table)
{
    part_of(table);
}

void pcntr_output_add_rows(const struct pcntr_rows *rows)
{
    if (!rows->cells.size && !rows->cells.failed)
        return;
    struct pcntr_part *part = part_of(rows->table);
    part->rows += layout()->format_rows(&part->text, rows);
    part->is_due = true;
    if (!pcntr_has_totals(rows->table))
        return;
    pcntr_totals_keep(&part->totals, &part->old_totals, rows);
    pcntr_text_bytes(&part->waiting.cells, rows->cells.data, rows->cells.size);
}

void pcntr_output_set_provisional_rows(const struct pcntr_rows *rows)
{
    struct pcntr_part *part = part_of(rows->table);
    pcntr_text_clear(&part->provisional);
    part->provisional_rows = layout()->format_rows(&part->provisional, rows);
    part->is_due = true;
}

void pcntr_output_set_table(const struct pcntr_packed_rows *rows)
{
    struct pcntr_part *part = part_of(rows->table);
    part->all_rows = rows;
    part->rows = pcntr_count_rows(rows);
    part->is_replaced = true;
    part->is_due = part->rows > 0;
}

static struct pcntr_part *as_document(struct pcntr_part *part, const char *suffix)
{
    snprintf(part->suffix, sizeof part->suffix, "%s", suffix);
    part->is_replaced = true;
    return part;
}

void pcntr_output_set_sites(const struct pcntr_document *document)
{
    struct pcntr_part *part = as_document(&parts.sites, "sites.json");
    pcntr_text_clear(&part->text);
    layout()->format_document(&part->text, document);
    part->is_due = true;
}

bool pcntr_output_has_news(void)
{
    PCNTR_EACH_TABLE (part, &parts)
        if (part->is_due)
            return true;
    return parts.sites.is_due;
}

/* Makes the totals the rows that wait, and returns how many they are. */
static uint64_t wait_with(struct pcntr_part *part, const struct pcntr_map *totals)
{
    pcntr_text_clear(&part->waiting.cells);
    pcntr_text_clear(&part->text);
    part->written_size = 0;
    if (!totals->size)
        return 0;
    pcntr_totals_list(totals, &part->waiting);
    part->is_due = true;
    return layout()->format_rows(&part->text, &part->waiting);
}

/* A row that lacks only its newline is whole, since the next write begins with one. */
static size_t size_of_written_cells(const struct pcntr_part *part)
{
    if (part->written_size == part->text.size && !part->text.failed)
        return part->waiting.cells.size;
    size_t rows = 0;
    for (size_t at = 0; at <= part->written_size && at < part->text.size; at++)
        rows += part->text.data[at] == '\n';
    return pcntr_min(rows * part->table->width * sizeof(uint64_t), part->waiting.cells.size);
}

static void carry_over(struct pcntr_part *part)
{
    struct pcntr_map owed = {0};
    size_t written = size_of_written_cells(part);
    if (written < part->waiting.cells.size) {
        struct pcntr_text lost = {.data = part->waiting.cells.data + written,
                                  .size = part->waiting.cells.size - written};
        pcntr_totals_add(&owed, &(struct pcntr_rows){part->table, lost});
        part->rows -= lost.size / (part->table->width * sizeof(uint64_t));
    }
    part->rows += wait_with(part, &owed);
    pcntr_totals_clear(&owed);
}

void pcntr_output_carry_over(void)
{
    PCNTR_EACH_TABLE (part, &parts)
        if (!part->is_replaced)
            carry_over(part);
}

bool pcntr_output_open(const struct pcntr_destination *destination)
{
    return is_open = pcntr_directory_open(destination, layout()->take_files);
}

bool pcntr_output_open_in_init(const struct pcntr_destination *destination)
{
    return pcntr_directory_open_in_init(destination, layout()->take_files);
}

static bool recover(struct pcntr_part *part)
{
    char path[PCNTR_PATH_SIZE];
    if (!layout()->was_lost(&parts, part, path))
        return false;
    pcntr_warn("directory-deleted",
               "%.400s was deleted or cut short while the job ran. The run's files have been made again: the totals "
               "are whole, but the earlier samples and wait records are lost. Leave the run directory alone until "
               "the job ends",
               path);
    part->is_due = true;
    /* The totals include the rows that wait to be written, so they take their place. */
    pcntr_totals_fetch(&part->totals, &part->old_totals, part->table);
    if (part->totals.size)
        wait_with(part, &part->totals);
    return true;
}

bool pcntr_output_recover(void)
{
    if (layout()->prepare)
        layout()->prepare(&parts);
    bool any_lost = recover(&parts.metadata);
    any_lost |= recover(&parts.sites);
    PCNTR_EACH_TABLE (part, &parts)
        any_lost |= recover(part);
    return any_lost;
}

bool pcntr_output_write_data(bool has_ended, bool then_close)
{
    bool written = layout()->write_data(&parts, has_ended, has_ended || then_close || !pcntr_may_keep_files_open());
    parts.sites.is_due = false;
    PCNTR_EACH_TABLE (part, &parts)
        part->is_due = false;
    pcntr_output_carry_over();
    return written;
}

bool pcntr_output_write_metadata(const struct pcntr_document *document, bool has_ended)
{
    return layout()->write_metadata(as_document(&parts.metadata, "json"), document,
                                    has_ended || !pcntr_may_keep_files_open());
}

void pcntr_output_write_init_note(const struct pcntr_document *document)
{
    struct pcntr_text text = {0};
    layout()->format_document(&text, document);
    if (!text.failed)
        layout()->write_init_note(&text);
    has_init_note |= !text.failed;
    pcntr_free(text.data);
}

void pcntr_output_remove_init_note(void)
{
    if (has_init_note)
        layout()->write_init_note(NULL);
    has_init_note = false;
}

bool pcntr_output_claim_warning(const char *id)
{
    enum pcntr_claim claim = is_open ? layout()->claim_warning(id) : PCNTR_FAILED;
    return claim == PCNTR_OURS || (claim == PCNTR_FAILED && pcntr_directory_destination()->pe == 0);
}

void pcntr_output_describe(struct pcntr_document *metadata, const char *key)
{
    pcntr_doc_object(metadata, key);
    PCNTR_EACH_TABLE (part, &parts) {
        if (part->rows + part->provisional_rows == 0)
            continue;
        pcntr_doc_object(metadata, part->suffix);
        pcntr_doc_number(metadata, "rows", part->rows + part->provisional_rows);
        pcntr_doc_end(metadata);
    }
    pcntr_doc_end(metadata);
}

uint64_t pcntr_output_replaced_bytes(void)
{
    return layout()->replaced_bytes(&parts);
}

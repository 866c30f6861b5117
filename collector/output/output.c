#include "collector/output/output.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file_thread.h"
#include "base/log.h"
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
    part->table = table;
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
    part->rows += layout()->format_rows(&part->text, rows, false);
    part->is_due = true;
    pcntr_totals_add(&part->totals, rows);
}

void pcntr_output_set_provisional_rows(const struct pcntr_rows *rows)
{
    struct pcntr_part *part = part_of(rows->table);
    pcntr_text_clear(&part->provisional);
    part->provisional_rows = layout()->format_rows(&part->provisional, rows, false);
    part->is_due = true;
}

void pcntr_output_set_table(const struct pcntr_rows *rows)
{
    struct pcntr_part *part = part_of(rows->table);
    pcntr_text_clear(&part->text);
    part->all_rows = rows;
    part->rows = layout()->format_rows(&part->text, rows, true);
    part->is_replaced = true;
    part->is_due = part->rows > 0;
}

static void set_document(struct pcntr_part *part, const char *suffix, const struct pcntr_document *document)
{
    snprintf(part->suffix, sizeof part->suffix, "%s", suffix);
    part->is_replaced = true;
    pcntr_text_clear(&part->text);
    layout()->format_document(&part->text, document);
}

void pcntr_output_set_sites(const struct pcntr_document *document)
{
    set_document(&parts.sites, "sites.json", document);
    parts.sites.is_due = true;
}

bool pcntr_output_has_news(void)
{
    PCNTR_EACH_TABLE (part, &parts)
        if (part->is_due)
            return true;
    return parts.sites.is_due;
}

void pcntr_output_discard(void)
{
    PCNTR_EACH_TABLE (part, &parts)
        if (!part->is_replaced)
            pcntr_text_clear(&part->text);
}

bool pcntr_output_open(const struct pcntr_destination *destination)
{
    return is_open = pcntr_directory_open(destination, layout()->take_files);
}

bool pcntr_output_open_in_init(const struct pcntr_destination *destination)
{
    return pcntr_directory_open_in_init(destination, layout()->take_files);
}

/* The totals include the rows that wait to be written, so they take their place. */
static void start_again_from_totals(struct pcntr_part *part)
{
    struct pcntr_rows totals = {.table = part->table};
    pcntr_totals_list(&part->totals, &totals);
    pcntr_text_clear(&part->text);
    layout()->format_rows(&part->text, &totals, false);
    free(totals.cells.data);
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
    if (part->totals.size)
        start_again_from_totals(part);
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
    pcntr_output_discard();
    return written;
}

bool pcntr_output_write_metadata(const struct pcntr_document *document, bool has_ended)
{
    set_document(&parts.metadata, "json", document);
    return layout()->write_metadata(&parts.metadata, has_ended || !pcntr_may_keep_files_open());
}

void pcntr_output_write_init_note(const struct pcntr_document *document)
{
    struct pcntr_text text = {0};
    layout()->format_document(&text, document);
    if (!text.failed)
        layout()->write_init_note(&text);
    has_init_note |= !text.failed;
    free(text.data);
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

#include "collector/output/host_layout.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/memory.h"
#include "collector/output/host_files.h"
#include "collector/output/host_tables.h"
#include "collector/output/json.h"
#include "collector/output/records.h"
#include "collector/output/totals.h"

#define WARNED_FILE ".warned"

enum { PES_FILE = PCNTR_HOST_CSVS, SITES_FILE, FILES };
enum { WARNED_SIZE = 1 << 15 };

static struct pcntr_shared_file files[FILES];

/* On a full disk, the metadata must still have room for the warning that says so. */
static struct pcntr_record metadata_record = {.part = PCNTR_METADATA_PART, .spare_bytes = 3072};
static struct pcntr_record latest_record = {.part = "latest", .spare_bytes = 256};
static struct pcntr_record sites_record = {.part = "sites", .spare_bytes = 256};
static bool latest_has_rows;
static bool latest_is_due;

/* What peers.csv has of this PE. */
static struct {
    struct pcntr_map totals;
    uint64_t rows;
    bool is_current;
    bool is_given_up; /* it has rows that cannot be added to, so the sites record must stand in for it */
} appended_peers;

static struct pcntr_text scratch;

static int own_pe(void)
{
    return pcntr_directory_destination()->pe;
}

static uint64_t added_bytes(const struct pcntr_table *table, uint64_t rows)
{
    return rows ? rows * pcntr_host_csv_added_bytes(table) + strlen("\n") : 0;
}

static uint64_t replaced_bytes(struct pcntr_parts *parts)
{
    uint64_t bytes = metadata_record.file_bytes + latest_record.file_bytes + sites_record.file_bytes;
    PCNTR_EACH_TABLE (part, parts)
        bytes += part->is_replaced ? part->text.size : 0;
    return bytes;
}

static enum pcntr_claim take_files(bool in_init)
{
    (void)in_init;
    char path[PCNTR_PATH_SIZE];
    if (access(pcntr_directory_path(path, "json"), F_OK) == 0 || pcntr_host_has_pe())
        return PCNTR_TAKEN;
    /* The newline gets the file a block, which a PE needs to claim the warning of a full disk. */
    if (own_pe() == 0)
        pcntr_file_create(pcntr_directory_file(path, WARNED_FILE), "\n", 1);
    return PCNTR_OURS;
}

/* The PE of the warning's first line in the file, or -1. */
static long first_claimant(const char *path, const char *start_of_line)
{
    char content[WARNED_SIZE];
    pcntr_read_small_file(path, content, sizeof content);
    const char *found = strstr(content, start_of_line);
    return found ? strtol(found + strlen(start_of_line), NULL, 10) : -1;
}

/* On NFS, hosts that append at the same moment overwrite each other, and then each prints the warning. */
static enum pcntr_claim claim_warning(const char *id)
{
    struct pcntr_shared_file file = {0};
    char start_of_line[64];
    char line[sizeof start_of_line + 16];
    pcntr_directory_file(file.path, WARNED_FILE);
    snprintf(start_of_line, sizeof start_of_line, "\n%s ", id);
    if (first_claimant(file.path, start_of_line) >= 0)
        return PCNTR_TAKEN;
    snprintf(line, sizeof line, "%s%d", start_of_line, own_pe());
    pcntr_shared_append(&file, line, strlen(line), NULL);
    pcntr_shared_close(&file);
    long first = first_claimant(file.path, start_of_line);
    return first < 0 ? PCNTR_FAILED : first == own_pe() ? PCNTR_OURS : PCNTR_TAKEN;
}

/* Every PE writes the same bytes to the same place, so it does not matter which comes first. */
static bool write_header(enum pcntr_host_csv csv, const struct pcntr_table *table)
{
    static struct pcntr_text header;
    pcntr_text_clear(&header);
    pcntr_host_csv_header(&header, csv, table);
    errno = ENOMEM;
    return !header.failed && pcntr_shared_overwrite(&files[csv], 0, header.data, header.size, &(struct pcntr_mark){0});
}

static const struct pcntr_table *table_in(struct pcntr_parts *parts, enum pcntr_host_csv csv)
{
    PCNTR_EACH_TABLE (part, parts)
        if (pcntr_host_csv_of(part->table) == csv)
            return part->table;
    return NULL;
}

/* Makes the files that are missing: at the start, or after someone deleted or emptied them. A failure is reported once
 * it costs data. */
static void prepare(struct pcntr_parts *parts)
{
    char path[PCNTR_PATH_SIZE];
    for (enum pcntr_host_csv csv = 0; csv < PCNTR_HOST_CSVS; csv++) {
        const struct pcntr_table *table = table_in(parts, csv);
        if (!table && !pcntr_host_csv_has_fixed_columns(csv))
            continue;
        /* The PE that made the file may have been killed before it wrote the header. */
        bool is_new = !*files[csv].path;
        if (!pcntr_shared_follow(&files[csv], pcntr_host_path(path, pcntr_host_csv_suffix(csv))) || is_new)
            write_header(csv, table);
        if (!pcntr_may_keep_files_open())
            pcntr_shared_close(&files[csv]);
    }
    pcntr_shared_follow(&files[PES_FILE], pcntr_host_path(path, PCNTR_PES_SUFFIX));
    if (!pcntr_shared_follow(&files[SITES_FILE], pcntr_host_path(path, "sites.jsonl")))
        pcntr_file_create(path, "", 0);
}

static bool was_lost(struct pcntr_parts *parts, struct pcntr_part *part, char path[PCNTR_PATH_SIZE])
{
    int file = part == &parts->metadata ? PES_FILE
               : part == &parts->sites  ? SITES_FILE
                                        : (int)pcntr_host_csv_of(part->table);
    bool is_lost;
    if (file == PES_FILE) {
        latest_is_due |= pcntr_record_was_lost(&latest_record, &files[file]);
        is_lost = pcntr_record_was_lost(&metadata_record, &files[file]);
    } else if (file == SITES_FILE) {
        is_lost = pcntr_record_was_lost(&sites_record, &files[file]);
    } else if ((is_lost = pcntr_shared_has_lost(&files[file], &part->first_rows))) {
        part->first_rows = (struct pcntr_mark){0};
    }
    if (is_lost && file == PCNTR_PEERS_CSV) {
        pcntr_totals_clear(&appended_peers.totals);
        memset(&appended_peers, 0, sizeof appended_peers);
    }
    if (is_lost)
        memcpy(path, files[file].path, PCNTR_PATH_SIZE);
    return is_lost;
}

/* The newline in front ends whatever a killed PE has left of its last row. */
static bool append_rows(struct pcntr_part *part, const struct pcntr_text *rows)
{
    enum pcntr_host_csv csv = pcntr_host_csv_of(part->table);
    if (!rows->size && !rows->failed)
        return true;
    pcntr_text_clear(&scratch);
    pcntr_text_add(&scratch, "\n");
    pcntr_text_bytes(&scratch, rows->data, rows->size);
    if (scratch.failed || rows->failed) {
        pcntr_warn_out_of_memory();
        return false;
    }
    bool are_first = !part->first_rows.size;
    size_t written = 0;
    if (!are_first || write_header(csv, part->table))
        written = pcntr_shared_append(&files[csv], scratch.data, scratch.size, are_first ? &part->first_rows : NULL);
    part->written_size = pcntr_ahead(written, strlen("\n"));
    return written == scratch.size || pcntr_report_write_error(files[csv].path);
}

/* A PE can end more than once, as when it stops collecting and starts again. Rows of peers add up, so it then appends
 * what they have gained. */
static bool append_peers(struct pcntr_part *part)
{
    struct pcntr_rows gain = {.table = part->table};
    struct pcntr_text text = {0};
    struct pcntr_rows all = {0};
    pcntr_unpack_rows(part->all_rows, &(size_t){0}, &all, SIZE_MAX);
    const struct pcntr_rows *rows = appended_peers.rows ? &gain : &all;
    bool written = true;
    if (appended_peers.rows && !pcntr_totals_gain(&appended_peers.totals, &all, &gain))
        appended_peers.is_given_up = true;
    if (!appended_peers.is_given_up) {
        appended_peers.rows += pcntr_host_csv_rows(&text, rows);
        pcntr_totals_add(&appended_peers.totals, rows);
        written = append_rows(part, &text);
        appended_peers.is_given_up = !written;
    }
    appended_peers.is_current = !appended_peers.is_given_up;
    if (appended_peers.is_current)
        part->rows = appended_peers.rows;
    pcntr_free(all.cells.data);
    pcntr_free(gain.cells.data);
    pcntr_free(text.data);
    return written;
}

static void format_all_rows(struct pcntr_part *part)
{
    struct pcntr_rows some = {0};
    pcntr_text_clear(&part->text);
    for (size_t offset = 0; offset < part->all_rows->bytes.size;) {
        pcntr_unpack_rows(part->all_rows, &offset, &some, PCNTR_PIECE_BYTES);
        pcntr_host_csv_rows(&part->text, &some);
    }
    pcntr_free(some.cells.data);
}

static bool write_latest(struct pcntr_parts *parts)
{
    static const enum pcntr_host_csv with_provisional_rows[] = {PCNTR_SAMPLES_CSV, PCNTR_MESSAGES_CSV,
                                                                PCNTR_EVENTS_CSV};
    static struct pcntr_text rows;
    bool has_rows = false;
    pcntr_text_clear(&scratch);
    pcntr_text_add(&scratch, "{}");
    for (size_t at = 0; at < PCNTR_COUNT_OF(with_provisional_rows); at++) {
        pcntr_text_clear(&rows);
        PCNTR_EACH_TABLE (part, parts) {
            if (pcntr_host_csv_of(part->table) != with_provisional_rows[at])
                continue;
            pcntr_text_bytes(&rows, part->provisional.data, part->provisional.size);
            rows.failed |= part->provisional.failed;
        }
        has_rows |= rows.size || rows.failed;
        pcntr_json_add_rows(&scratch, pcntr_host_csv_suffix(with_provisional_rows[at]), &rows);
    }
    if ((has_rows || latest_has_rows) && !pcntr_record_write(&latest_record, &files[PES_FILE], own_pe(), &scratch))
        return false;
    latest_has_rows = has_rows;
    latest_is_due = false;
    return true;
}

/* `peers` is NULL if the record need not hold them. */
static bool write_sites(const struct pcntr_part *sites, const struct pcntr_part *peers)
{
    pcntr_text_clear(&scratch);
    pcntr_text_bytes(&scratch, sites->text.data, sites->text.size);
    scratch.failed |= sites->text.failed;
    if (peers)
        pcntr_json_add_rows(&scratch, pcntr_host_csv_suffix(PCNTR_PEERS_CSV), &peers->text);
    return pcntr_record_write(&sites_record, &files[SITES_FILE], own_pe(), &scratch);
}

static bool close_file(struct pcntr_shared_file *file)
{
    return pcntr_shared_close(file) || pcntr_report_write_error(file->path);
}

static bool write_data(struct pcntr_parts *parts, bool has_ended, bool then_close)
{
    bool written = true;
    struct pcntr_part *peers = NULL;
    PCNTR_EACH_TABLE (part, parts) {
        if (part->is_replaced && part->rows)
            peers = part;
        else if (part->is_due)
            written &= append_rows(part, &part->text);
        latest_is_due |= part->is_due;
    }
    if (latest_is_due)
        written &= write_latest(parts);
    bool peers_are_due = peers && peers->is_due;
    if (peers_are_due) {
        format_all_rows(peers);
        appended_peers.is_current = false;
    }
    if (peers_are_due && has_ended)
        written &= append_peers(peers);
    if (parts->sites.is_due || (peers_are_due && parts->sites.text.size))
        written &= write_sites(&parts->sites, appended_peers.is_current ? NULL : peers);
    for (int file = 0; then_close && file < FILES; file++)
        written &= close_file(&files[file]);
    return written;
}

static bool write_metadata(struct pcntr_part *metadata, const struct pcntr_document *document, bool then_close)
{
    (void)metadata;
    pcntr_text_clear(&scratch);
    pcntr_json_line(&scratch, document);
    bool written = pcntr_record_write(&metadata_record, &files[PES_FILE], own_pe(), &scratch);
    pcntr_text_release(&scratch);
    return (!then_close || close_file(&files[PES_FILE])) && written;
}

static void write_init_note(const struct pcntr_text *json)
{
    /* These are kept, since the runtime may give the PE another rank than its launcher did. */
    static struct pcntr_shared_file file;
    static struct pcntr_record record = {.part = "init", .spare_bytes = 64};
    static int pe;
    char null[] = "null";
    if (json) {
        pe = own_pe();
        pcntr_host_path(file.path, PCNTR_PES_SUFFIX);
    }
    if (json || !pcntr_record_was_lost(&record, &file))
        pcntr_record_write(&record, &file, pe, json ? json : &(struct pcntr_text){.data = null, .size = strlen(null)});
    close_file(&file);
}

const struct pcntr_layout pcntr_host_layout = {
    .format = 2,
    .format_rows = pcntr_host_csv_rows,
    .format_document = pcntr_json_line,
    .added_bytes = added_bytes,
    .replaced_bytes = replaced_bytes,
    .take_files = take_files,
    .claim_warning = claim_warning,
    .prepare = prepare,
    .was_lost = was_lost,
    .write_data = write_data,
    .write_metadata = write_metadata,
    .write_init_note = write_init_note,
};

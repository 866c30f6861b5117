#include "collector/output/pe_layout.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "collector/output/csv.h"
#include "collector/output/host_files.h"
#include "collector/output/json.h"

static uint64_t metadata_bytes;

static uint64_t format_rows(struct pcntr_text *csv, const struct pcntr_rows *rows, bool begin_table)
{
    if (begin_table)
        pcntr_csv_header(csv, rows->table);
    return pcntr_csv_rows(csv, rows);
}

static uint64_t added_bytes(const struct pcntr_table *table, uint64_t rows)
{
    (void)table;
    (void)rows;
    return 0;
}

static uint64_t replaced_bytes(struct pcntr_parts *parts)
{
    uint64_t bytes = metadata_bytes + parts->sites.text.size;
    PCNTR_EACH_TABLE (part, parts)
        bytes += part->is_replaced ? part->text.size : 0;
    return bytes;
}

static enum pcntr_claim take_files(bool in_init)
{
    char path[PCNTR_PATH_SIZE];
    pcntr_directory_path(path, "json");
    if (pcntr_host_has_pe())
        return PCNTR_TAKEN;
    if (in_init)
        return access(path, F_OK) == 0 ? PCNTR_TAKEN : PCNTR_OURS;
    return pcntr_directory_claim(path);
}

static enum pcntr_claim claim_warning(const char *id)
{
    char name[64];
    char path[PCNTR_PATH_SIZE];
    snprintf(name, sizeof name, ".warned-%s", id);
    return pcntr_directory_claim(pcntr_directory_file(path, name));
}

static bool was_lost(struct pcntr_parts *parts, struct pcntr_part *part, char path[PCNTR_PATH_SIZE])
{
    (void)parts;
    pcntr_directory_path(path, part->suffix);
    if (part->is_replaced)
        return part->was_written && access(path, F_OK) != 0 && errno == ENOENT;
    return pcntr_file_was_lost(&part->own_file, path);
}

static bool write_part(struct pcntr_part *part)
{
    static struct pcntr_text header;
    char path[PCNTR_PATH_SIZE];
    bool written = false;
    pcntr_directory_path(path, part->suffix);
    off_t kept = part->own_file.kept;
    pcntr_text_clear(&header);
    if (!part->is_replaced && !kept)
        pcntr_csv_header(&header, part->table);
    if (part->text.failed || header.failed || part->provisional.failed)
        pcntr_warn_out_of_memory();
    else if (part->is_replaced)
        written = pcntr_file_replace(path, &part->text);
    else
        written = pcntr_file_append(&part->own_file, path, &header, &part->text, &part->provisional);
    part->was_written |= written;
    part->written_size = part->own_file.kept > kept ? part->text.size : 0;
    return written;
}

static bool write_data(struct pcntr_parts *parts, bool has_ended, bool then_close)
{
    (void)has_ended;
    char path[PCNTR_PATH_SIZE];
    bool written = true;
    PCNTR_EACH_TABLE (part, parts) {
        if (part->is_due)
            written &= write_part(part);
        if (then_close)
            written &= pcntr_file_close(&part->own_file, pcntr_directory_path(path, part->suffix));
    }
    return (!parts->sites.is_due || write_part(&parts->sites)) && written;
}

static bool write_metadata(struct pcntr_part *metadata, const struct pcntr_document *document, bool then_close)
{
    (void)then_close;
    char path[PCNTR_PATH_SIZE];
    struct pcntr_replacement replacement = {.path = pcntr_directory_path(path, metadata->suffix)};
    pcntr_json_in_pieces(document, pcntr_replacement_add, &replacement);
    metadata_bytes = (uint64_t)replacement.size;
    bool written = pcntr_replacement_end(&replacement);
    if (!written) {
        struct pcntr_text whole = {0};
        pcntr_json_document(&whole, document);
        written = !whole.failed && pcntr_file_overwrite(path, &whole);
        metadata_bytes = whole.size;
        pcntr_free(whole.data);
    }
    metadata->was_written |= written;
    return written;
}

static void write_init_note(const struct pcntr_text *json)
{
    /* Kept, since the runtime may give the PE another rank than its launcher did. */
    static char path[PCNTR_PATH_SIZE];
    if (json)
        pcntr_file_replace(pcntr_directory_path(path, "init.json"), json);
    else
        unlink(path);
}

const struct pcntr_layout pcntr_pe_layout = {
    .format = 1,
    .format_rows = format_rows,
    .format_document = pcntr_json_document,
    .added_bytes = added_bytes,
    .replaced_bytes = replaced_bytes,
    .take_files = take_files,
    .claim_warning = claim_warning,
    .was_lost = was_lost,
    .write_data = write_data,
    .write_metadata = write_metadata,
    .write_init_note = write_init_note,
};

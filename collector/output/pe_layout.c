#include "collector/output/pe_layout.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "collector/output/csv.h"
#include "collector/output/host_files.h"
#include "collector/output/json.h"

static uint64_t added_bytes(const struct pcntr_table *table, uint64_t rows)
{
    (void)table;
    (void)rows;
    return 0;
}

static uint64_t replaced_bytes(struct pcntr_parts *parts)
{
    uint64_t bytes = parts->metadata.replaced_size + parts->sites.replaced_size;
    PCNTR_EACH_TABLE (part, parts)
        bytes += part->replaced_size;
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

static void format_text(const void *text, pcntr_take_piece *take, void *argument)
{
    take(text, argument);
}

static void format_document(const void *document, pcntr_take_piece *take, void *argument)
{
    pcntr_json_in_pieces(document, take, argument);
}

static void format_table(const void *content, pcntr_take_piece *take, void *argument)
{
    const struct pcntr_packed_rows *rows = content;
    struct pcntr_rows some = {0};
    struct pcntr_text csv = {0};
    size_t offset = 0;
    pcntr_csv_header(&csv, rows->table);
    do {
        pcntr_unpack_rows(rows, &offset, &some, PCNTR_PIECE_BYTES);
        pcntr_csv_rows(&csv, &some);
        take(&csv, argument);
        pcntr_text_clear(&csv);
    } while (offset < rows->bytes.size);
    pcntr_free(some.cells.data);
    pcntr_free(csv.data);
}

static bool replace_part(struct pcntr_part *part, pcntr_formatter *format, const void *content)
{
    char path[PCNTR_PATH_SIZE];
    bool written = pcntr_file_replace(pcntr_directory_path(path, part->suffix), format, content, &part->replaced_size);
    part->was_written |= written;
    return written;
}

static bool append_part(struct pcntr_part *part)
{
    static struct pcntr_text header;
    char path[PCNTR_PATH_SIZE];
    bool written = false;
    pcntr_directory_path(path, part->suffix);
    off_t kept = part->own_file.kept;
    pcntr_text_clear(&header);
    if (!kept)
        pcntr_csv_header(&header, part->table);
    if (part->text.failed || header.failed || part->provisional.failed)
        pcntr_warn_out_of_memory();
    else
        written = pcntr_file_append(&part->own_file, path, &header, &part->text, &part->provisional);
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
            written &= part->is_replaced ? replace_part(part, format_table, part->all_rows) : append_part(part);
        if (then_close)
            written &= pcntr_file_close(&part->own_file, pcntr_directory_path(path, part->suffix));
    }
    return (!parts->sites.is_due || replace_part(&parts->sites, format_text, &parts->sites.text)) && written;
}

static bool write_metadata(struct pcntr_part *metadata, const struct pcntr_document *document, bool then_close)
{
    (void)then_close;
    return replace_part(metadata, format_document, document);
}

static void write_init_note(const struct pcntr_text *json)
{
    /* Kept, since the runtime may give the PE another rank than its launcher did. */
    static char path[PCNTR_PATH_SIZE];
    if (json)
        pcntr_file_replace(pcntr_directory_path(path, "init.json"), format_text, json, &(uint64_t){0});
    else
        unlink(path);
}

const struct pcntr_layout pcntr_pe_layout = {
    .format = 1,
    .format_rows = pcntr_csv_rows,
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

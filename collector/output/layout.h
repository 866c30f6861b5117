/* A layout decides which files a PE's tables and documents go to, and how they are written there. */
#ifndef PCNTR_LAYOUT_H
#define PCNTR_LAYOUT_H

#include "base/document.h"
#include "base/map.h"
#include "base/packed.h"
#include "collector/output/directory.h"
#include "collector/output/files.h"
#include "collector/output/shared_file.h"
#include "collector/output/totals.h"

enum { PCNTR_MAX_TABLES = 24 };

/* A table or a document. The texts are kept and reused, so that a long run allocates nothing more. */
struct pcntr_part {
    char suffix[32]; /* of its file in the default layout */
    bool is_replaced;
    bool is_due;
    bool was_written;
    struct pcntr_text text; /* the sites, or the rows to append; a layout may format `all_rows` here */

    const struct pcntr_table *table;
    const struct pcntr_packed_rows *all_rows; /* of a table that is replaced */
    uint64_t rows;
    uint64_t provisional_rows;
    struct pcntr_text provisional;
    struct pcntr_map totals;
    struct pcntr_old_totals old_totals;
    struct pcntr_rows waiting; /* what `text` was made from, if the table has totals */
    uint64_t replaced_size;    /* of its file, in the default layout */
    size_t written_size;       /* set by the layout: how much of `text` it has appended */

    struct pcntr_growing_file own_file; /* in the default layout */
    struct pcntr_mark first_rows;       /* in the host layout */
};

struct pcntr_parts {
    struct pcntr_part metadata;
    struct pcntr_part sites;
    struct pcntr_part tables[PCNTR_MAX_TABLES];
    size_t table_count;
};

#define PCNTR_EACH_TABLE(part, parts)                                                                                  \
    for (__auto_type(part) = (parts)->tables; (part) < (parts)->tables + (parts)->table_count; (part)++)

/* collector/output/output.h describes most of these. */
struct pcntr_layout {
    unsigned format;

    /* Appends the text of the rows, and returns how many they are. */
    uint64_t (*format_rows)(struct pcntr_text *csv, const struct pcntr_rows *rows);
    void (*format_document)(struct pcntr_text *json, const struct pcntr_document *document);

    /* What the layout adds to the size of so many rows in plain CSV. */
    uint64_t (*added_bytes)(const struct pcntr_table *table, uint64_t rows);
    uint64_t (*replaced_bytes)(struct pcntr_parts *parts);

    pcntr_take_files take_files;
    enum pcntr_claim (*claim_warning)(const char *id);

    /* Before each write; may be NULL. */
    void (*prepare)(struct pcntr_parts *parts);

    /* Whether someone has deleted what was written of the part. If so it gives the file, and starts that again. */
    bool (*was_lost)(struct pcntr_parts *parts, struct pcntr_part *part, char path[PCNTR_PATH_SIZE]);

    /* These return whether all was written. */
    bool (*write_data)(struct pcntr_parts *parts, bool has_ended, bool then_close);
    bool (*write_metadata)(struct pcntr_part *metadata, const struct pcntr_document *document, bool then_close);

    /* NULL removes it. */
    void (*write_init_note)(const struct pcntr_text *json);
};

#endif

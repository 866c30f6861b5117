/* A document that a PE replaces inside a shared file. It has two slots there, which it overwrites in turn, so that a
 * kill in mid-write leaves the version before. For the file thread. */
#ifndef PCNTR_RECORDS_H
#define PCNTR_RECORDS_H

#include "base/text.h"
#include "collector/output/shared_file.h"

struct pcntr_slot {
    struct pcntr_mark mark;
    size_t capacity; /* 0 until it has a place */
    size_t used;
};

struct pcntr_record {
    const char *part;
    size_t spare_bytes; /* that a new slot has at least */
    uint64_t version;
    uint64_t file_bytes; /* of all its slots, with those that it has outgrown */
    struct pcntr_slot slots[2];
    int newest;
};

/* `value` is JSON on one line. Warns if it cannot be written. */
bool pcntr_record_write(struct pcntr_record *record, struct pcntr_shared_file *file, int pe,
                        const struct pcntr_text *value);

/* Whether someone has deleted the newest version. It says so once. */
bool pcntr_record_was_lost(struct pcntr_record *record, struct pcntr_shared_file *file);

/* Whether the file at `path` has any version of the PE's part. */
bool pcntr_record_exists(const char *path, int pe, const char *part);

#endif

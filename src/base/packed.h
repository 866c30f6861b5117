/* Cells in as few bytes as their values need, for rows that stay in memory by the thousand. Most take one byte. */
#ifndef PCNTR_PACKED_H
#define PCNTR_PACKED_H

#include "base/table.h"

/* Appends all of the cells, or none and returns false. */
bool pcntr_pack(struct pcntr_text *packed, const uint64_t *cells, size_t count);

/* Reads the cells at `*offset`, which starts at 0, and moves past them. False at the end. */
bool pcntr_unpack(const struct pcntr_text *packed, size_t *offset, uint64_t *cells, size_t count);

struct pcntr_packed_rows {
    const struct pcntr_table *table;
    struct pcntr_text bytes;
};

size_t pcntr_count_rows(const struct pcntr_packed_rows *packed);

/* Makes `rows` the next ones from `*offset` on, until they take `size` bytes. */
void pcntr_unpack_rows(const struct pcntr_packed_rows *packed, size_t *offset, struct pcntr_rows *rows, size_t size);

#endif

/* A byte has seven bits of the cell, the lowest first, and says whether more follow. Adding 1 makes unknown short. */
#include "base/packed.h"

enum { BITS = 7, MORE = 1 << BITS, LONGEST_CELL = 10 };

bool pcntr_pack(struct pcntr_text *packed, const uint64_t *cells, size_t count)
{
    char *at = pcntr_text_room(packed, count * LONGEST_CELL);
    if (!at)
        return false;
    for (size_t cell = 0; cell < count; cell++) {
        uint64_t rest = cells[cell] + 1;
        for (; rest >= MORE; rest >>= BITS)
            *at++ = (char)(rest | MORE);
        *at++ = (char)rest;
    }
    packed->size = (size_t)(at - packed->data);
    return true;
}

bool pcntr_unpack(const struct pcntr_text *packed, size_t *offset, uint64_t *cells, size_t count)
{
    if (*offset >= packed->size)
        return false;
    const unsigned char *at = (const unsigned char *)packed->data + *offset;
    for (size_t cell = 0; cell < count; cell++) {
        uint64_t value = *at % MORE;
        for (int shift = BITS; *at++ & MORE; shift += BITS)
            value |= (uint64_t)(*at % MORE) << shift;
        cells[cell] = value - 1;
    }
    *offset = (size_t)((const char *)at - packed->data);
    return true;
}

size_t pcntr_count_rows(const struct pcntr_packed_rows *packed)
{
    size_t cells = 0;
    for (size_t at = 0; at < packed->bytes.size; at++)
        cells += !(packed->bytes.data[at] & MORE);
    return cells / packed->table->width;
}

void pcntr_unpack_rows(const struct pcntr_packed_rows *packed, size_t *offset, struct pcntr_rows *rows, size_t size)
{
    uint64_t row[PCNTR_MAX_COLUMNS];
    size_t width = packed->table->width;
    rows->table = packed->table;
    pcntr_text_clear(&rows->cells);
    rows->cells.failed = packed->bytes.failed;
    while (rows->cells.size < size && pcntr_unpack(&packed->bytes, offset, row, width))
        pcntr_text_bytes(&rows->cells, (const char *)row, width * sizeof *row);
}

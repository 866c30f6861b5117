/* The tables of a run, and rows on their way to them. A producer declares its table and adds rows of typed cells; only
 * collector/output knows what the files look like. */
#ifndef PCNTR_TABLE_H
#define PCNTR_TABLE_H

#include <string.h>

#include "base/cell.h"
#include "base/text.h"

/* Keys are cut to the 15 digits that a spreadsheet keeps. */
#define PCNTR_KEY_MASK ((UINT64_C(1) << 48) - 1)

/* Every cell is 64 bits wide. Text in a table is always pcntr's own, never the user's. */
enum pcntr_column_type {
    PCNTR_NUMBER,
    PCNTR_WORD, /* made by pcntr_word_cell */
    PCNTR_NAME, /* made by pcntr_name_cell, or simply an index into the column's `names` */
};

/* Rows that are lost, to a full disk or a deleted file, are replaced by one for each combination of keys, which stands
 * for them all. A table without a key column goes on without them. */
enum pcntr_column_role { PCNTR_LATEST, PCNTR_KEY, PCNTR_SUM, PCNTR_PEAK };

struct pcntr_column {
    const char *name;
    enum pcntr_column_type type;
    enum pcntr_column_role role;
    const char *const *names; /* one that ends in a colon is followed by the cell's number, as in win:3 */
};

struct pcntr_table {
    const char *name;
    const struct pcntr_column *columns;
    size_t width;
};

enum { PCNTR_MAX_COLUMNS = 64 };

#define PCNTR_COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Declares `NAME_table` from its columns. One that is appended to and has a key column begins with the time. */
#define PCNTR_DECLARE_TABLE(NAME, ...)                                                                                 \
    static const struct pcntr_column NAME##_columns[] = {__VA_ARGS__};                                                 \
    _Static_assert(PCNTR_COUNT_OF(NAME##_columns) <= PCNTR_MAX_COLUMNS, "too many columns");                           \
    static const struct pcntr_table NAME##_table = {                                                                   \
        .name = #NAME, .columns = NAME##_columns, .width = PCNTR_COUNT_OF(NAME##_columns)}

/* A cell of any type whose value is not known. */
#define PCNTR_UNKNOWN UINT64_MAX

PCNTR_INLINE uint64_t pcntr_if_known(bool known, uint64_t cell)
{
    return known ? cell : PCNTR_UNKNOWN;
}

/* The word must last as long as the process. */
PCNTR_INLINE uint64_t pcntr_word_cell(const char *word)
{
    return (uintptr_t)word;
}

PCNTR_INLINE uint64_t pcntr_name_cell(uint32_t index, uint32_t number)
{
    return (uint64_t)number << 32 | index;
}

struct pcntr_rows {
    const struct pcntr_table *table;
    struct pcntr_text cells;
};

PCNTR_INLINE void pcntr_add_cells(struct pcntr_rows *rows, const uint64_t *cells, size_t count)
{
    uint64_t *room = (uint64_t *)pcntr_text_room(&rows->cells, count * sizeof *cells);
    if (!room)
        return;
    rows->cells.size += count * sizeof *cells;
#pragma GCC unroll 16
    for (size_t at = 0; at < count; at++)
        room[at] = cells[at];
}

/* Adds a row of the table that PCNTR_DECLARE_TABLE(NAME, ...) declared. */
#define PCNTR_ADD_ROW(rows, NAME, ...)                                                                                 \
    do {                                                                                                               \
        const uint64_t row_cells[] = {__VA_ARGS__};                                                                    \
        _Static_assert(PCNTR_COUNT_OF(row_cells) == PCNTR_COUNT_OF(NAME##_columns), "one cell for each column");       \
        pcntr_add_cells(rows, row_cells, PCNTR_COUNT_OF(row_cells));                                                   \
    } while (0)

/* Appends the rows of `from`, and empties it. */
static inline void pcntr_move_rows(struct pcntr_rows *rows, struct pcntr_rows *from)
{
    pcntr_text_bytes(&rows->cells, from->cells.data, from->cells.size);
    rows->cells.failed |= from->cells.failed;
    pcntr_text_clear(&from->cells);
}

#endif

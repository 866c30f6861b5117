#include "collector/output/csv.h"

#include "base/digits.h"
#include "waits/wait_log.h"

enum { LONGEST_WORD = 64, CELL_ROOM = LONGEST_WORD + PCNTR_NUMBER_ROOM + 1, RECENT_CELLS = 8 };

void pcntr_csv_header(struct pcntr_text *csv, const struct pcntr_table *table)
{
    for (size_t at = 0; at < table->width; at++) {
        pcntr_text_add(csv, table->columns[at].name);
        pcntr_text_add(csv, at + 1 < table->width ? "," : "\n");
    }
}

/* Returns the cell's end. */
static char *put_text(char *at, const struct pcntr_column *column, uint64_t cell)
{
    const char *word = column->type == PCNTR_WORD ? (const char *)(uintptr_t)cell : column->names[(uint32_t)cell];
    at = mempcpy(at, word, strnlen(word, LONGEST_WORD));
    return *word && at[-1] == ':' ? pcntr_put_number(at, cell >> 32) : at;
}

/* Most cells repeat one that their column had a moment ago, and copying its text costs a fraction of making it. */
struct recent_cell {
    char text[16]; /* with its comma */
    uint64_t cell;
    size_t size;
};

struct column {
    struct recent_cell recent[RECENT_CELLS];
    struct pcntr_column declared;
};

PCNTR_INLINE char *put_cell(char *at, uint64_t cell, struct column *column)
{
    if (cell == PCNTR_UNKNOWN) {
        *at = ',';
        return at + 1;
    }
    struct recent_cell *recent = &column->recent[cell % RECENT_CELLS];
    if (cell == recent->cell) {
        memcpy(at, recent->text, sizeof recent->text);
        return at + recent->size;
    }
    char *end =
        column->declared.type == PCNTR_NUMBER ? pcntr_put_number(at, cell) : put_text(at, &column->declared, cell);
    *end++ = ',';
    if ((size_t)(end - at) <= sizeof recent->text) {
        memcpy(recent->text, at, sizeof recent->text);
        recent->cell = cell;
        recent->size = (size_t)(end - at);
    }
    return end;
}

PCNTR_INLINE void put_rows(struct pcntr_text *csv, const struct pcntr_rows *rows, size_t count, size_t width,
                           bool marked)
{
    const uint64_t *cells = (const uint64_t *)rows->cells.data;
    struct column columns[PCNTR_MAX_COLUMNS];
    for (size_t at = 0; at < width; at++) {
        columns[at].declared = rows->table->columns[at];
        for (int recent = 0; recent < RECENT_CELLS; recent++)
            columns[at].recent[recent].cell = PCNTR_UNKNOWN;
    }
    for (char *at; count > 0 && (at = pcntr_text_room(csv, (width + 1) * CELL_ROOM)); count--, cells += width) {
#pragma GCC unroll 16
        for (size_t column = 0; column < width; column++)
            at = put_cell(at, cells[column], &columns[column]);
        if (marked)
            at = mempcpy(at, "1,", 2);
        at[-1] = '\n';
        csv->size = (size_t)(at - csv->data);
    }
}

static uint64_t add_rows(struct pcntr_text *csv, const struct pcntr_rows *rows, bool marked)
{
    const struct pcntr_table *table = rows->table;
    size_t count = rows->cells.size / (table->width * sizeof(uint64_t));
    csv->failed |= rows->cells.failed;
    /* Only the waits table has rows by the million. With a constant width, the compiler unrolls the loop over cells. */
    if (table->width == PCNTR_WAIT_COLUMNS)
        put_rows(csv, rows, count, PCNTR_WAIT_COLUMNS, marked);
    else
        put_rows(csv, rows, count, table->width, marked);
    return count;
}

uint64_t pcntr_csv_rows(struct pcntr_text *csv, const struct pcntr_rows *rows)
{
    return add_rows(csv, rows, false);
}

uint64_t pcntr_csv_marked_rows(struct pcntr_text *csv, const struct pcntr_rows *rows)
{
    return add_rows(csv, rows, true);
}

static size_t cell_size(const struct pcntr_column *column, uint64_t cell)
{
    char text[CELL_ROOM];
    if (cell == PCNTR_UNKNOWN)
        return 0;
    if (column->type != PCNTR_NUMBER)
        return (size_t)(put_text(text, column, cell) - text);
    size_t digits = 1;
    for (uint64_t limit = 10; digits < PCNTR_NUMBER_ROOM && cell >= limit; limit *= 10)
        digits++;
    return digits;
}

uint64_t pcntr_csv_size(const struct pcntr_rows *rows, size_t from)
{
    const uint64_t *cells = (const uint64_t *)rows->cells.data;
    uint64_t size = 0;
    for (size_t at = from / sizeof *cells; at < rows->cells.size / sizeof *cells;)
        for (size_t column = 0; column < rows->table->width; column++)
            size += cell_size(&rows->table->columns[column], cells[at++]) + 1;
    return size;
}

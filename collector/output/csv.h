/* Rows as CSV. */
#ifndef PCNTR_CSV_H
#define PCNTR_CSV_H

#include "base/table.h"

void pcntr_csv_header(struct pcntr_text *csv, const struct pcntr_table *table);

/* Appends the rows, and returns how many they are. */
uint64_t pcntr_csv_rows(struct pcntr_text *csv, const struct pcntr_rows *rows);

/* The same with a last cell of 1 in each row, which a row that was cut short lacks. */
uint64_t pcntr_csv_marked_rows(struct pcntr_text *csv, const struct pcntr_rows *rows);

/* How many bytes pcntr_csv_rows would append, leaving out the rows that were there when `rows->cells.size` was `from`.
 */
uint64_t pcntr_csv_size(const struct pcntr_rows *rows, size_t from);

#endif

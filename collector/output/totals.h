/* What a table's rows so far add up to, kept in case they are lost. See the column roles in base/table.h. */
#ifndef PCNTR_TOTALS_H
#define PCNTR_TOTALS_H

#include "base/map.h"
#include "base/table.h"

/* Whether it has a key column. The rest is for such tables. */
bool pcntr_has_totals(const struct pcntr_table *table);

/* `totals` maps a hash of a row's keys to a row. */
void pcntr_totals_add(struct pcntr_map *totals, const struct pcntr_rows *rows);

/* The totals of series that have ended would fill the map, so they are packed. All zeros is none. */
struct pcntr_old_totals {
    struct pcntr_text packed;
    size_t recurring; /* how many of those that were last put away had been there before */
};

/* Adds the rows to totals that last for the whole run, and empties the map into `old` once it is large. A row whose
 * last column is an unknown sum ends its key, which then takes no more memory. */
void pcntr_totals_keep(struct pcntr_map *totals, struct pcntr_old_totals *old, const struct pcntr_rows *rows);

/* Brings the old ones back, so that the map is whole. */
void pcntr_totals_fetch(struct pcntr_map *totals, struct pcntr_old_totals *old, const struct pcntr_table *table);

/* Adds them to `rows`, which is empty and has their table, in time order. */
void pcntr_totals_list(const struct pcntr_map *totals, struct pcntr_rows *rows);

/* Adds to `gain` what must be added to `totals` to give the sums of `rows`. False if some sum has fallen. */
bool pcntr_totals_gain(const struct pcntr_map *totals, const struct pcntr_rows *rows, struct pcntr_rows *gain);

void pcntr_totals_clear(struct pcntr_map *totals);

#endif

#include "collector/output/totals.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/packed.h"
#include "base/sort.h"

enum { FEWEST_PUT_AWAY = 128 };

bool pcntr_has_totals(const struct pcntr_table *table)
{
    for (size_t at = 0; at < table->width; at++)
        if (table->columns[at].role == PCNTR_KEY)
            return true;
    return false;
}

static uint64_t hash_of_keys(const struct pcntr_table *table, const uint64_t *row)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < table->width; at++)
        if (table->columns[at].role == PCNTR_KEY)
            hash = pcntr_hash(pcntr_hash(hash, at), row[at]);
    return hash;
}

static void combine(const struct pcntr_table *table, uint64_t *total, const uint64_t *row)
{
    for (size_t at = 0; at < table->width; at++) {
        bool known = total[at] != PCNTR_UNKNOWN && row[at] != PCNTR_UNKNOWN;
        if (known && table->columns[at].role == PCNTR_SUM)
            total[at] += row[at];
        else if (known && table->columns[at].role == PCNTR_PEAK)
            total[at] = pcntr_max(total[at], row[at]);
        else
            total[at] = row[at];
    }
}

static void add_total(struct pcntr_map *totals, const struct pcntr_table *table, const uint64_t *row)
{
    uint64_t *total = pcntr_allocate(table->width * sizeof *row);
    if (total && pcntr_map_put(totals, hash_of_keys(table, row), total)) {
        memcpy(total, row, table->width * sizeof *row);
    } else {
        pcntr_free(total);
        pcntr_warn_out_of_memory();
    }
}

void pcntr_totals_add(struct pcntr_map *totals, const struct pcntr_rows *rows)
{
    for (size_t at = 0; at < rows->cells.size; at += rows->table->width * sizeof(uint64_t)) {
        const uint64_t *row = (const uint64_t *)(rows->cells.data + at);
        uint64_t *total = pcntr_map_get(totals, hash_of_keys(rows->table, row));
        if (total)
            combine(rows->table, total, row);
        else
            add_total(totals, rows->table, row);
    }
}

/* Moves each old total whose key is in the map into that one. Returns how many there were. */
static size_t merge_recurring(struct pcntr_map *totals, struct pcntr_text *packed, const struct pcntr_table *table)
{
    uint64_t old[PCNTR_MAX_COLUMNS];
    size_t kept = 0;
    size_t merged = 0;
    for (size_t start = 0, end = 0; pcntr_unpack(packed, &end, old, table->width); start = end) {
        uint64_t *total = pcntr_map_get(totals, hash_of_keys(table, old));
        if (total) {
            combine(table, old, total);
            memcpy(total, old, table->width * sizeof *old);
            merged++;
        } else {
            memmove(packed->data + kept, packed->data + start, end - start);
            kept += end - start;
        }
    }
    packed->size = kept;
    return merged;
}

static bool has_ended(const struct pcntr_table *table, const uint64_t *row)
{
    return table->columns[table->width - 1].role == PCNTR_SUM && row[table->width - 1] == PCNTR_UNKNOWN;
}

static void forget_ended(struct pcntr_map *totals, struct pcntr_old_totals *old, const struct pcntr_rows *rows)
{
    const struct pcntr_table *table = rows->table;
    bool is_merged = false;
    for (size_t at = 0; at < rows->cells.size; at += table->width * sizeof(uint64_t)) {
        const uint64_t *row = (const uint64_t *)(rows->cells.data + at);
        uint64_t *total = has_ended(table, row) ? pcntr_map_get(totals, hash_of_keys(table, row)) : NULL;
        if (!total || !has_ended(table, total))
            continue;
        if (!is_merged)
            merge_recurring(totals, &old->packed, table);
        is_merged = true;
        pcntr_map_remove(totals, hash_of_keys(table, row));
        pcntr_free(total);
    }
}

void pcntr_totals_keep(struct pcntr_map *totals, struct pcntr_old_totals *old, const struct pcntr_rows *rows)
{
    const struct pcntr_table *table = rows->table;
    pcntr_totals_add(totals, rows);
    forget_ended(totals, old, rows);
    /* Putting away reads all the old ones, so the map gets room for the keys that keep coming back. */
    if (totals->size < FEWEST_PUT_AWAY + 2 * old->recurring)
        return;
    old->recurring = merge_recurring(totals, &old->packed, table);
    for (size_t at = 0; at <= totals->mask; at++)
        if (totals->cells[at].value && !pcntr_pack(&old->packed, totals->cells[at].value, table->width))
            pcntr_warn_out_of_memory();
    pcntr_totals_clear(totals);
}

void pcntr_totals_fetch(struct pcntr_map *totals, struct pcntr_old_totals *old, const struct pcntr_table *table)
{
    uint64_t row[PCNTR_MAX_COLUMNS];
    if (!old->packed.size)
        return;
    merge_recurring(totals, &old->packed, table);
    for (size_t offset = 0; pcntr_unpack(&old->packed, &offset, row, table->width);)
        add_total(totals, table, row);
    pcntr_text_release(&old->packed);
}

void pcntr_totals_list(const struct pcntr_map *totals, struct pcntr_rows *rows)
{
    for (size_t at = 0; totals->cells && at <= totals->mask; at++)
        if (totals->cells[at].value)
            pcntr_add_cells(rows, totals->cells[at].value, rows->table->width);
    pcntr_sort(&rows->cells, rows->table->width * sizeof(uint64_t));
}

/* `earlier` may be NULL. Returns whether no sum has fallen. */
static bool add_gain(struct pcntr_rows *gain, uint64_t *total, const uint64_t *earlier)
{
    const struct pcntr_table *table = gain->table;
    bool has_gained = !earlier;
    for (size_t at = 0; earlier && at < table->width; at++) {
        if (table->columns[at].role != PCNTR_SUM)
            continue;
        if (total[at] < earlier[at])
            return false;
        total[at] -= earlier[at];
        has_gained |= total[at] > 0;
    }
    if (has_gained)
        pcntr_add_cells(gain, total, table->width);
    return true;
}

bool pcntr_totals_gain(const struct pcntr_map *totals, const struct pcntr_rows *rows, struct pcntr_rows *gain)
{
    struct pcntr_map sums = {0};
    size_t found = 0;
    bool none_fell = true;
    pcntr_totals_add(&sums, rows);
    for (size_t at = 0; sums.cells && at <= sums.mask; at++) {
        if (!sums.cells[at].value)
            continue;
        const uint64_t *earlier = pcntr_map_get(totals, sums.cells[at].key);
        found += earlier != NULL;
        none_fell &= add_gain(gain, sums.cells[at].value, earlier);
    }
    pcntr_totals_clear(&sums);
    return none_fell && found == totals->size;
}

void pcntr_totals_clear(struct pcntr_map *totals)
{
    for (size_t at = 0; totals->cells && at <= totals->mask; at++)
        pcntr_free(totals->cells[at].value);
    pcntr_free(totals->cells);
    *totals = (struct pcntr_map){0};
}

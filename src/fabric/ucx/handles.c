#include "fabric/ucx/handles.h"

enum { CELLS_PER_RECORD = 4, FIRST_CELLS = 256 };

static struct pcntr_ucx_handle empty;
static struct pcntr_ucx_handle *no_cells[] = {&empty};
static struct pcntr_ucx_handles no_handles = {.cells = no_cells};
static size_t records;

struct pcntr_ucx_handles *pcntr_ucx_handles = &no_handles;

static void insert(const struct pcntr_ucx_handles *table, struct pcntr_ucx_handle *handle)
{
    size_t at = pcntr_ucx_home(table, handle->address);
    while (table->cells[at] != &empty)
        at = (at + 1) & table->mask;
    PCNTR_STORE(table->cells[at], handle);
}

static bool make_room(void)
{
    struct pcntr_ucx_handles *old = pcntr_ucx_handles;
    if (records * CELLS_PER_RECORD < old->mask)
        return true;
    size_t count = pcntr_max(2 * (old->mask + 1), FIRST_CELLS);
    struct pcntr_ucx_handles *table = pcntr_fabric_allocate(sizeof *table + count * sizeof(void *));
    if (!table)
        return false;
    *table = (struct pcntr_ucx_handles){count - 1, (struct pcntr_ucx_handle **)(table + 1), old};
    for (size_t at = 0; at < count; at++)
        table->cells[at] = &empty;
    for (size_t at = 0; at <= old->mask; at++)
        if (old->cells[at] != &empty)
            insert(table, old->cells[at]);
    PCNTR_STORE(pcntr_ucx_handles, table);
    return true;
}

bool pcntr_ucx_handle_set(struct pcntr_ucx_handle record)
{
    struct pcntr_ucx_handle *handle = pcntr_ucx_handle_of(record.address);
    if (handle != &empty) {
        /* Not the address, which other threads compare as they search. */
        size_t skipped = sizeof record.address;
        memcpy((char *)handle + skipped, (char *)&record + skipped, sizeof record - skipped);
        return true;
    }
    if (!record.worker)
        return true;
    if (!make_room() || !(handle = pcntr_fabric_allocate(sizeof *handle)))
        return false;
    *handle = record;
    insert(pcntr_ucx_handles, handle);
    records++;
    return true;
}

void pcntr_ucx_handles_forget(const struct pcntr_ucx_worker *worker)
{
    for (size_t at = 0; at <= pcntr_ucx_handles->mask; at++) {
        struct pcntr_ucx_handle *handle = pcntr_ucx_handles->cells[at];
        if (handle->worker == worker)
            handle->worker = handle->quick = NULL;
    }
}

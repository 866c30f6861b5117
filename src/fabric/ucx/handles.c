#include "fabric/ucx/handles.h"

#include "base/memory.h"

enum { CELLS_PER_ROUTE = 4, FIRST_CELLS = 64 };

struct pcntr_ucx_handle pcntr_ucx_no_handle = {.route = {.favour.armed_for = PCNTR_UCX_UNARMED,
                                                         .armed_for = {PCNTR_UCX_UNARMED, PCNTR_UCX_UNARMED},
                                                         .handle = &pcntr_ucx_no_handle}};

struct pcntr_ucx_table pcntr_ucx_empty_table = {.cells = {&pcntr_ucx_no_handle.route}};
struct pcntr_ucx_table *pcntr_ucx_handles = &pcntr_ucx_empty_table;

struct pcntr_ucx_route *pcntr_ucx_table_get(const struct pcntr_ucx_table *table, const void *address)
{
    for (size_t at = pcntr_ucx_home(table, address);; at = (at + 1) & table->mask) {
        struct pcntr_ucx_route *route = PCNTR_LOAD(table->cells[at]);
        if (route->address == address || !route->address)
            return route;
    }
}

static void insert(struct pcntr_ucx_table *table, struct pcntr_ucx_route *route)
{
    size_t at = pcntr_ucx_home(table, route->address);
    while (table->cells[at]->address && table->cells[at]->address != route->address)
        at = (at + 1) & table->mask;
    table->size += !table->cells[at]->address;
    PCNTR_STORE(table->cells[at], route);
}

static struct pcntr_ucx_table *grown(struct pcntr_ucx_table *old)
{
    size_t count = pcntr_max(2 * (old->mask + 1), FIRST_CELLS);
    struct pcntr_ucx_table *table = pcntr_fabric_allocate(sizeof *table + count * sizeof(void *));
    if (!table)
        return NULL;
    table->mask = count - 1;
    table->outgrown = old;
    for (size_t at = 0; at < count; at++)
        table->cells[at] = &pcntr_ucx_no_handle.route;
    for (size_t at = 0; at <= old->mask; at++)
        if (old->cells[at]->address)
            insert(table, old->cells[at]);
    return table;
}

bool pcntr_ucx_table_put(struct pcntr_ucx_table **table, struct pcntr_ucx_route *route)
{
    struct pcntr_ucx_table *roomy = *table;
    bool is_full = roomy->size * CELLS_PER_ROUTE >= roomy->mask;
    if (is_full && !pcntr_ucx_table_get(roomy, route->address)->address && !(roomy = grown(roomy)))
        return false;
    insert(roomy, route);
    PCNTR_STORE(*table, roomy);
    return true;
}

void pcntr_ucx_table_free(struct pcntr_ucx_table *table)
{
    for (struct pcntr_ucx_table *outgrown; table != &pcntr_ucx_empty_table; table = outgrown) {
        outgrown = table->outgrown;
        pcntr_free(table);
    }
}

struct pcntr_ucx_handle *pcntr_ucx_handle_of(const void *address)
{
    return pcntr_ucx_table_get(PCNTR_LOAD(pcntr_ucx_handles), address)->handle;
}

struct pcntr_ucx_handle *pcntr_ucx_handle_make(const void *address)
{
    struct pcntr_ucx_handle *handle = pcntr_ucx_handle_of(address);
    if (handle != &pcntr_ucx_no_handle)
        return handle;
    if (!(handle = pcntr_fabric_allocate(sizeof *handle)))
        return NULL;
    handle->route.address = address;
    handle->route.handle = handle;
    if (pcntr_ucx_table_put(&pcntr_ucx_handles, &handle->route))
        return handle;
    pcntr_free(handle);
    return NULL;
}

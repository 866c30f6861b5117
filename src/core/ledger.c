#include "core/ledger.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/packed.h"
#include "base/settings.h"
#include "core/phase.h"

/* Freed contexts keep their own rows until the ledger has this many, or one for each BUDGET_PER_ROW bytes of output. */
enum { MOST_NAMED_ROWS = 16384, BUDGET_PER_ROW = 960 };

struct pcntr_ledger_entry {
    struct pcntr_ledger_row row;
    struct pcntr_ledger_entry *next; /* of the same context */
};

enum { PHASE, SCOPE, NUMBER, PE, WRITES, BYTES_WRITTEN, READS, BYTES_READ, CELLS };

static struct pcntr_map rows;    /* the entries that can still gain */
static struct pcntr_text closed; /* the packed rows of numbered contexts that are gone */
static size_t closed_rows;

static uint64_t key_of(const struct pcntr_ledger_row *row)
{
    _Static_assert(PCNTR_MAX_PHASES <= 1 << 11, "the phase has 11 bits of the key");
    return (uint64_t)row->phase << 53 | (uint64_t)row->context.scope << 51 | (uint64_t)row->context.number << 30 |
           (uint64_t)(row->pe + 1);
}

static void add_row(const struct pcntr_ledger_row *row, void *argument)
{
    struct pcntr_context *context = argument;
    struct pcntr_ledger_entry *entry = pcntr_map_get(&rows, key_of(row));
    if (entry) {
        for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
            entry->row.traffic[direction].operations += row->traffic[direction].operations;
            entry->row.traffic[direction].bytes += row->traffic[direction].bytes;
        }
        return;
    }
    entry = pcntr_allocate(sizeof *entry);
    if (!entry || !pcntr_map_put(&rows, key_of(row), entry)) {
        pcntr_free(entry);
        pcntr_warn_out_of_memory();
        return;
    }
    entry->row = *row;
    if (row->context.number) {
        entry->next = context->booked;
        context->booked = entry;
    }
}

struct walk {
    struct pcntr_name name;
    bool books;
    void (*visit)(const struct pcntr_ledger_row *row, void *argument);
    void *argument;
};

/* Visits what the ledger lacks of one peer's traffic. Returns whether there was any. */
static bool walk_peer(const struct walk *walk, const struct pcntr_shard *shard, struct pcntr_peer *peer)
{
    struct pcntr_peer_block *block = pcntr_block_of(peer);
    if (walk->books && !block->booked)
        block->booked = pcntr_allocate(block->capacity * sizeof *block->booked);
    if (walk->books && !block->booked) {
        pcntr_warn_out_of_memory();
        return false;
    }
    struct pcntr_ledger_row row = {
        .phase = pcntr_current_phase, .context = walk->name, .pe = pcntr_group_pe(shard->group, pcntr_peer_rank(peer))};
    uint64_t anything = 0;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        const struct pcntr_traffic *live = &peer->traffic[direction];
        struct pcntr_traffic total = {PCNTR_LOAD(live->operations), PCNTR_LOAD(live->bytes)};
        struct pcntr_traffic booked = block->booked ? block->booked[peer->place][direction] : (struct pcntr_traffic){0};
        row.traffic[direction] =
            (struct pcntr_traffic){total.operations - booked.operations, total.bytes - booked.bytes};
        anything |= row.traffic[direction].operations | row.traffic[direction].bytes;
        if (walk->books)
            block->booked[peer->place][direction] = total;
    }
    if (anything)
        walk->visit(&row, walk->argument);
    return anything;
}

/* This also finds the rest of an operation that another thread was counting at the last booking. */
static void walk_every_peer(const struct walk *walk, const struct pcntr_context *context)
{
    if (!context->series.link)
        return;
    PCNTR_EACH (shard, context->shards)
        PCNTR_EACH (block, shard->blocks)
            for (uint32_t at = 0, size = PCNTR_LOAD(block->size); at < size; at++)
                walk_peer(walk, shard, &block->peers[at]);
}

/* Returns how many of its peers had nothing new. */
static uint32_t book_list(struct pcntr_shard *shard, enum pcntr_peer_list_id id)
{
    const struct walk walk = {.name = shard->name, .books = true, .visit = add_row, .argument = shard->context};
    uint32_t idle = 0;
    for (uint32_t at = 0; at < shard->lists[id].size; at++)
        idle += !walk_peer(&walk, shard, shard->lists[id].peers[at]);
    return idle;
}

bool pcntr_ledger_book_shard(struct pcntr_shard *shard)
{
    uint64_t operations = pcntr_shard_issued(shard, PCNTR_WRITE) + pcntr_shard_issued(shard, PCNTR_READ);
    if (!shard->context->series.link || operations == shard->booked_operations)
        return false;
    shard->booked_operations = operations;
    pthread_mutex_lock(&shard->lock);
    bool prunes = pcntr_shard_wants_pruning(shard, PCNTR_BOUNDARIES, book_list(shard, PCNTR_OPEN));
    book_list(shard, PCNTR_UNBOOKED);
    pcntr_shard_clear_list(shard, PCNTR_UNBOOKED);
    pthread_mutex_unlock(&shard->lock);
    if (prunes)
        pcntr_shard_set_detour(shard, PCNTR_DETOUR_PRUNE, true);
    return true;
}

bool pcntr_ledger_book_phase(struct pcntr_context *context)
{
    bool has_issued = false;
    PCNTR_EACH_WORKING (shard, context, PCNTR_AT_TARGET)
        has_issued |= pcntr_ledger_book_shard(shard);
    return has_issued;
}

void pcntr_ledger_book_leaving(struct pcntr_context *context)
{
    struct walk walk = {.name = context->series.name, .books = true, .visit = add_row, .argument = context};
    if (rows.size + closed_rows >= pcntr_min(MOST_NAMED_ROWS, pcntr_settings()->max_output / BUDGET_PER_ROW))
        walk.name.number = 0;
    walk_every_peer(&walk, context);
}

static bool pack(const struct pcntr_ledger_row *row)
{
    const uint64_t cells[CELLS] = {[PHASE] = row->phase,
                                   [SCOPE] = row->context.scope,
                                   [NUMBER] = row->context.number,
                                   [PE] = (uint64_t)row->pe,
                                   [WRITES] = row->traffic[PCNTR_WRITE].operations,
                                   [BYTES_WRITTEN] = row->traffic[PCNTR_WRITE].bytes,
                                   [READS] = row->traffic[PCNTR_READ].operations,
                                   [BYTES_READ] = row->traffic[PCNTR_READ].bytes};
    return pcntr_pack(&closed, cells, CELLS);
}

static struct pcntr_ledger_row row_of(const uint64_t cells[CELLS])
{
    return (struct pcntr_ledger_row){
        .phase = (uint32_t)cells[PHASE],
        .context = {(enum pcntr_scope)cells[SCOPE], (uint32_t)cells[NUMBER]},
        .pe = (int)cells[PE],
        .traffic = {
            [PCNTR_WRITE] = {cells[WRITES], cells[BYTES_WRITTEN]}, [PCNTR_READ] = {cells[READS], cells[BYTES_READ]}}};
}

void pcntr_ledger_close(struct pcntr_context *context)
{
    while (context->booked && pack(&context->booked->row)) {
        struct pcntr_ledger_entry *entry = context->booked;
        context->booked = entry->next;
        pcntr_map_remove(&rows, key_of(&entry->row));
        pcntr_free(entry);
        closed_rows++;
    }
}

void pcntr_ledger_visit(void (*visit)(const struct pcntr_ledger_row *row, void *argument), void *argument)
{
    uint64_t cells[CELLS];
    for (size_t offset = 0; pcntr_unpack(&closed, &offset, cells, CELLS);) {
        struct pcntr_ledger_row row = row_of(cells);
        visit(&row, argument);
    }
    for (size_t at = 0; rows.cells && at <= rows.mask; at++)
        if (rows.cells[at].value)
            visit(&((const struct pcntr_ledger_entry *)rows.cells[at].value)->row, argument);
    PCNTR_EACH (context, pcntr_contexts)
        walk_every_peer(&(struct walk){.name = context->series.name, .visit = visit, .argument = argument}, context);
}

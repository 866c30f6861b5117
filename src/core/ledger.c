#include "core/ledger.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/settings.h"
#include "core/phase.h"

/* Freed contexts keep their own rows until the ledger has this many, or one for each BUDGET_PER_ROW bytes of output. */
enum { MOST_NAMED_ROWS = 16384, BUDGET_PER_ROW = 960 };

static struct pcntr_map rows;

static uint64_t key_of(const struct pcntr_ledger_row *row)
{
    _Static_assert(PCNTR_MAX_PHASES <= 1 << 11, "the phase has 11 bits of the key");
    return (uint64_t)row->phase << 53 | (uint64_t)row->context.scope << 51 | (uint64_t)row->context.number << 30 |
           (uint64_t)(row->pe + 1);
}

static void add_row(const struct pcntr_ledger_row *row, void *unused)
{
    (void)unused;
    struct pcntr_ledger_row *sum = pcntr_map_get(&rows, key_of(row));
    if (sum) {
        for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
            sum->traffic[direction].operations += row->traffic[direction].operations;
            sum->traffic[direction].bytes += row->traffic[direction].bytes;
        }
        return;
    }
    sum = pcntr_allocate(sizeof *sum);
    if (sum && pcntr_map_put(&rows, key_of(row), sum)) {
        *sum = *row;
        return;
    }
    pcntr_free(sum);
    pcntr_warn_out_of_memory();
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
    const struct walk walk = {.name = shard->name, .books = true, .visit = add_row};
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
    struct walk walk = {.name = context->series.name, .books = true, .visit = add_row};
    if (rows.size >= pcntr_min(MOST_NAMED_ROWS, pcntr_settings()->max_output / BUDGET_PER_ROW))
        walk.name.number = 0;
    walk_every_peer(&walk, context);
}

void pcntr_ledger_visit(void (*visit)(const struct pcntr_ledger_row *row, void *argument), void *argument)
{
    for (size_t at = 0; rows.cells && at <= rows.mask; at++)
        if (rows.cells[at].value)
            visit(rows.cells[at].value, argument);
    PCNTR_EACH (context, pcntr_contexts)
        walk_every_peer(&(struct walk){.name = context->series.name, .visit = visit, .argument = argument}, context);
}

#include "core/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "core/phase.h"
#include "core/settings.h"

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
    sum = malloc(sizeof *sum);
    if (sum && pcntr_map_put(&rows, key_of(row), sum)) {
        *sum = *row;
        return;
    }
    free(sum);
    pcntr_warn_out_of_memory();
}

struct walk {
    struct pcntr_name name;
    bool books;
    void (*visit)(const struct pcntr_ledger_row *row, void *argument);
    void *argument;
};

static void walk_block(const struct walk *walk, const struct pcntr_group *group, struct pcntr_peer_block *block)
{
    if (walk->books && !block->booked)
        block->booked = calloc(block->capacity, sizeof *block->booked);
    if (walk->books && !block->booked) {
        pcntr_warn_out_of_memory();
        return;
    }
    for (uint32_t at = 0, size = PCNTR_LOAD(block->size); at < size; at++) {
        const struct pcntr_peer *peer = &block->peers[at];
        struct pcntr_ledger_row row = {
            .phase = pcntr_current_phase, .context = walk->name, .pe = pcntr_group_pe(group, pcntr_peer_rank(peer))};
        uint64_t anything = 0;
        for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
            const struct pcntr_traffic *live = &peer->traffic[direction];
            struct pcntr_traffic total = {PCNTR_LOAD(live->operations), PCNTR_LOAD(live->bytes)};
            struct pcntr_traffic booked = block->booked ? block->booked[at][direction] : (struct pcntr_traffic){0, 0};
            row.traffic[direction] =
                (struct pcntr_traffic){total.operations - booked.operations, total.bytes - booked.bytes};
            anything |= row.traffic[direction].operations | row.traffic[direction].bytes;
            if (walk->books)
                block->booked[at][direction] = total;
        }
        if (anything)
            walk->visit(&row, walk->argument);
    }
}

static void walk_unbooked(const struct walk *walk, const struct pcntr_context *context, bool skip_idle_shards)
{
    if (!context->series.link)
        return;
    PCNTR_EACH (shard, context->shards) {
        uint64_t operations = pcntr_shard_issued(shard, PCNTR_WRITE) + pcntr_shard_issued(shard, PCNTR_READ);
        if (skip_idle_shards && operations == shard->booked_operations)
            continue;
        if (walk->books)
            shard->booked_operations = operations;
        PCNTR_EACH (block, shard->blocks)
            walk_block(walk, context->group, block);
    }
}

void pcntr_ledger_book(struct pcntr_context *context, bool leaving)
{
    struct walk walk = {.name = context->series.name, .books = true, .visit = add_row};
    if (leaving && rows.size >= pcntr_min(MOST_NAMED_ROWS, pcntr_settings()->max_output / BUDGET_PER_ROW))
        walk.name.number = 0;
    /* A shard that looks idle can hold the rest of an operation that another thread was counting at the last booking.
     */
    walk_unbooked(&walk, context, !leaving);
}

void pcntr_ledger_visit(void (*visit)(const struct pcntr_ledger_row *row, void *argument), void *argument)
{
    for (size_t at = 0; rows.cells && at <= rows.mask; at++)
        if (rows.cells[at].value)
            visit(rows.cells[at].value, argument);
    PCNTR_EACH (context, pcntr_contexts) {
        struct walk walk = {.name = context->series.name, .visit = visit, .argument = argument};
        walk_unbooked(&walk, context, false);
    }
}

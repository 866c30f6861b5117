#include "core/shard.h"

#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "core/log.h"

enum { FIRST_CELLS = 16, FIRST_BLOCK = 2, LARGEST_BLOCK = 256 };

/* Its key is no rank, not even a negative one such as MPI_PROC_NULL. */
struct pcntr_peer pcntr_no_peer = {.key = PCNTR_PEER_CLOSED | PCNTR_PEER_CLOSED >> 1};

static struct pcntr_peer *no_cells[] = {&pcntr_no_peer};

struct pcntr_shard pcntr_no_shard = {
    .fast_handle = PCNTR_NO_HANDLE, .handle = PCNTR_NO_HANDLE, .cells = no_cells, .successor = &pcntr_no_shard};

static void insert(struct pcntr_peer_index *index, struct pcntr_peer *peer)
{
    uint32_t at = (uint32_t)pcntr_peer_rank(peer) & index->mask;
    while (index->cells[at] != &pcntr_no_peer)
        at = (at + 1) & index->mask;
    PCNTR_STORE(index->cells[at], peer);
}

static bool make_room_in_index(struct pcntr_shard *shard)
{
    uint32_t group_size = (uint32_t)shard->context->group->size;
    uint32_t cells = shard->index ? shard->mask + 1 : 0;
    if (cells >= group_size || shard->peers < cells / 2)
        return true;
    cells = cells ? 2 * cells : FIRST_CELLS;
    struct pcntr_peer_index *index = malloc(sizeof *index + cells * sizeof(struct pcntr_peer *));
    if (!index)
        return false;
    index->mask = cells - 1;
    for (uint32_t at = 0; at < cells; at++)
        index->cells[at] = &pcntr_no_peer;
    PCNTR_EACH (block, shard->blocks)
        for (uint32_t at = 0; at < block->size; at++)
            insert(index, &block->peers[at]);

    /* Another thread's flush may be searching the old one. */
    index->outgrown = shard->context->concurrent ? shard->index : NULL;
    if (!shard->context->concurrent)
        free(shard->index);
    PCNTR_STORE(shard->index, index);
    shard->cells = index->cells;
    shard->mask = index->mask;
    return true;
}

static bool make_room_in_blocks(struct pcntr_shard *shard)
{
    if (shard->blocks && shard->blocks->size < shard->blocks->capacity)
        return true;
    uint32_t capacity = (uint32_t)pcntr_min(pcntr_max(shard->peers, FIRST_BLOCK), LARGEST_BLOCK);
    _Static_assert(sizeof(struct pcntr_peer) == PCNTR_CACHE_LINE, "counting touches one line of a peer");
    size_t size = sizeof(struct pcntr_peer_block) + capacity * sizeof(struct pcntr_peer);
    struct pcntr_peer_block *block = aligned_alloc(PCNTR_CACHE_LINE, size);
    if (!block)
        return false;
    memset(block, 0, size);
    block->capacity = capacity;
    block->next = shard->blocks;
    PCNTR_STORE(shard->blocks, block);
    return true;
}

static struct pcntr_peer *add_peer(struct pcntr_shard *shard, int rank)
{
    if (!make_room_in_index(shard) || !make_room_in_blocks(shard))
        return NULL;
    int pe = pcntr_group_pe(shard->context->group, rank);
    bool in_world = pe >= 0 && pe < pcntr_process.pes;
    size_t quarter = in_world ? (size_t)pe * PCNTR_QUARTERS / (size_t)pcntr_process.pes : PCNTR_QUARTERS;
    struct pcntr_peer *peer = &shard->blocks->peers[shard->blocks->size];
    peer->key = (uint32_t)rank | PCNTR_PEER_CLOSED;
    peer->quarter_offset = (uint8_t)(quarter * sizeof *shard->quarters);
    PCNTR_STORE(shard->blocks->size, shard->blocks->size + 1);
    shard->peers++;
    insert(shard->index, peer);
    return peer;
}

static bool list_as_open(struct pcntr_shard *shard, struct pcntr_peer *peer)
{
    if (shard->open_size == shard->open_capacity) {
        uint32_t capacity = shard->open_capacity ? 2 * shard->open_capacity : FIRST_BLOCK;
        struct pcntr_peer **open = realloc(shard->open, capacity * sizeof(struct pcntr_peer *));
        if (!open)
            return false;
        shard->open = open;
        shard->open_capacity = capacity;
    }
    shard->open[shard->open_size++] = peer;
    return true;
}

struct pcntr_peer *pcntr_peer_open(struct pcntr_shard *shard, int rank)
{
    if (rank < 0 || rank >= shard->context->group->size)
        return NULL;
    struct pcntr_peer *peer = pcntr_peer_find(shard, rank);
    if (peer && peer->key == (uint32_t)rank)
        return peer;
    if (!peer)
        peer = add_peer(shard, rank);
    if (!peer || (pcntr_lists_open_peers(shard->context) && !list_as_open(shard, peer))) {
        pcntr_warn_out_of_memory();
        return NULL;
    }
    PCNTR_STORE(peer->key, (uint32_t)rank);
    return peer;
}

void pcntr_shard_reset(struct pcntr_shard *shard)
{
    while (shard->blocks) {
        struct pcntr_peer_block *block = shard->blocks;
        shard->blocks = block->next;
        free(block->booked);
        free(block);
    }
    while (shard->index) {
        struct pcntr_peer_index *index = shard->index;
        shard->index = index->outgrown;
        free(index);
    }
    free(shard->open);
    shard->open = NULL;
    shard->open_size = shard->open_capacity = shard->peers = shard->mask = 0;
    shard->cells = no_cells;
    shard->delivered = shard->booked_operations = 0;
    /* The owner may be looking at these on behalf of another context right now, so they are stored one by one. */
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        for (int quarter = 0; quarter <= PCNTR_QUARTERS; quarter++) {
            PCNTR_STORE(shard->quarters[quarter][direction].operations, 0);
            shard->quarters[quarter][direction].bytes = 0;
        }
        PCNTR_STORE(shard->returned[direction], 0);
        PCNTR_STORE(shard->completed[direction], 0);
        shard->deferred[direction] = shard->blocking_peak[direction] = shard->peak[direction] = 0;
    }
    PCNTR_STORE(shard->fast_handle, PCNTR_NO_HANDLE);
    PCNTR_STORE(shard->handle, PCNTR_NO_HANDLE);
}

#include "core/shard.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"

enum { FIRST_CELLS = 16, FIRST_BLOCK = 2, LARGEST_BLOCK = UINT8_MAX + 1 };

/* Opening a peer again costs about as much as this many visits. A list no longer than the other is never pruned. */
enum { VISITS_PER_REOPENING = 8, SHORT_LIST = 4 };

/* Its key is no rank, not even a negative one such as MPI_PROC_NULL. */
struct pcntr_peer pcntr_no_peer = {.key = PCNTR_PEER_CLOSED | PCNTR_PEER_CLOSED >> 1};

static struct pcntr_peer *no_cells[] = {&pcntr_no_peer};

struct pcntr_shard pcntr_no_shard = {.fast_handle = PCNTR_NO_HANDLE,
                                     .sole_handle = PCNTR_NO_HANDLE,
                                     .idle_handle = {PCNTR_NO_HANDLE, PCNTR_NO_HANDLE},
                                     .handle = PCNTR_NO_HANDLE,
                                     .deferred_at_block = {PCNTR_NO_BLOCK, PCNTR_NO_BLOCK},
                                     .cells = no_cells,
                                     .successor = &pcntr_no_shard,
                                     .lock = PTHREAD_MUTEX_INITIALIZER};

static void insert(struct pcntr_peer_index *index, struct pcntr_peer *peer)
{
    uint32_t at = (uint32_t)pcntr_peer_rank(peer) & index->mask;
    while (index->cells[at] != &pcntr_no_peer)
        at = (at + pcntr_probe_step(pcntr_peer_rank(peer))) & index->mask;
    PCNTR_STORE(index->cells[at], peer);
}

static bool make_room_in_index(struct pcntr_shard *shard)
{
    uint32_t group_size = (uint32_t)shard->group->size;
    uint32_t cells = shard->index ? shard->mask + 1 : 0;
    if (cells >= group_size || shard->peers < cells / 2)
        return true;
    cells = cells ? 2 * cells : FIRST_CELLS;
    struct pcntr_peer_index *index = pcntr_allocate(sizeof *index + cells * sizeof(struct pcntr_peer *));
    if (!index)
        return false;
    index->mask = cells - 1;
    for (uint32_t at = 0; at < cells; at++)
        index->cells[at] = &pcntr_no_peer;
    PCNTR_EACH (block, shard->blocks)
        for (uint32_t at = 0; at < block->size; at++)
            insert(index, &block->peers[at]);

    /* Another thread's flush may be searching the old one. */
    index->outgrown = shard->concurrent ? shard->index : NULL;
    if (!shard->concurrent)
        pcntr_free(shard->index);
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
    struct pcntr_peer_block *block = pcntr_allocate_lines(size + capacity * sizeof(bool[PCNTR_OPEN]));
    if (!block)
        return false;
    block->capacity = capacity;
    block->listed = (void *)(block->peers + capacity);
    block->next = shard->blocks;
    PCNTR_STORE(shard->blocks, block);
    return true;
}

static struct pcntr_peer *add_peer(struct pcntr_shard *shard, int rank)
{
    if (!make_room_in_index(shard) || !make_room_in_blocks(shard))
        return NULL;
    int pe = pcntr_group_pe(shard->group, rank);
    bool in_world = pe >= 0 && pe < pcntr_process.pes;
    size_t quarter = in_world ? (size_t)pe * PCNTR_QUARTERS / (size_t)pcntr_process.pes : PCNTR_QUARTERS;
    struct pcntr_peer *peer = &shard->blocks->peers[shard->blocks->size];
    peer->key = (uint32_t)rank | PCNTR_PEER_CLOSED;
    peer->quarter_offset = (uint8_t)(quarter * sizeof *shard->quarters);
    peer->place = (uint8_t)shard->blocks->size;
    PCNTR_STORE(shard->blocks->size, shard->blocks->size + 1);
    shard->peers++;
    insert(shard->index, peer);
    return peer;
}

static bool append(struct pcntr_peer_list *list, struct pcntr_peer *peer)
{
    if (list->size == list->capacity) {
        uint32_t capacity = list->capacity ? 2 * list->capacity : FIRST_BLOCK;
        struct pcntr_peer **peers = pcntr_reallocate(list->peers, capacity * sizeof(struct pcntr_peer *));
        if (!peers)
            return false;
        list->peers = peers;
        list->capacity = capacity;
    }
    list->peers[list->size++] = peer;
    return true;
}

struct pcntr_peer *pcntr_peer_open(struct pcntr_shard *shard, int rank)
{
    if (rank < 0 || rank >= shard->group->size)
        return NULL;
    struct pcntr_peer *peer = pcntr_peer_find(shard, rank);
    if (peer && peer->key == (uint32_t)rank)
        return peer;
    if (!peer)
        peer = add_peer(shard, rank);
    pthread_mutex_lock(&shard->lock);
    bool listed = peer && append(&shard->lists[PCNTR_OPEN], peer);
    pthread_mutex_unlock(&shard->lock);
    if (!listed) {
        pcntr_warn_out_of_memory();
        return NULL;
    }
    PCNTR_STORE(peer->key, (uint32_t)rank);
    return peer;
}

static bool list_as_closed(struct pcntr_shard *shard, enum pcntr_peer_list_id id, struct pcntr_peer *peer)
{
    bool *listed = &pcntr_block_of(peer)->listed[peer->place][id];
    *listed = *listed || append(&shard->lists[id], peer);
    return *listed;
}

void pcntr_shard_clear_list(struct pcntr_shard *shard, enum pcntr_peer_list_id id)
{
    struct pcntr_peer_list *list = &shard->lists[id];
    while (list->size > 0) {
        struct pcntr_peer *peer = list->peers[--list->size];
        pcntr_block_of(peer)->listed[peer->place][id] = false;
    }
}

static bool try_to_close(struct pcntr_shard *shard, struct pcntr_peer *peer)
{
    uint64_t writes = peer->traffic[PCNTR_WRITE].operations;
    if (shard->name.scope == PCNTR_WIN) {
        if (writes != PCNTR_LOAD(peer->completed[PCNTR_WRITE]) ||
            peer->traffic[PCNTR_READ].operations != PCNTR_LOAD(peer->completed[PCNTR_READ]) ||
            (writes != PCNTR_LOAD(peer->delivered) && !list_as_closed(shard, PCNTR_UNDELIVERED, peer)))
            return false;
    }
    if (!list_as_closed(shard, PCNTR_UNBOOKED, peer))
        return false;
    PCNTR_STORE(peer->key, peer->key | PCNTR_PEER_CLOSED);
    return true;
}

void pcntr_shard_prune(struct pcntr_shard *shard)
{
    struct pcntr_peer_list *open = &shard->lists[PCNTR_OPEN];
    uint32_t kept = 0;
    pthread_mutex_lock(&shard->lock);
    for (uint32_t at = 0; at < open->size; at++)
        if (!try_to_close(shard, open->peers[at]))
            open->peers[kept++] = open->peers[at];
    open->size = kept;
    memset(shard->idle_visits, 0, sizeof shard->idle_visits);
    pthread_mutex_unlock(&shard->lock);
    pcntr_shard_set_detour(shard, PCNTR_DETOUR_PRUNE, false);
}

bool pcntr_shard_wants_pruning(struct pcntr_shard *shard, enum pcntr_visitor visitor, uint32_t idle)
{
    uint32_t open = shard->lists[PCNTR_OPEN].size;
    return open > SHORT_LIST && (shard->idle_visits[visitor] += idle) / VISITS_PER_REOPENING >= open;
}

void pcntr_shard_set_detour(struct pcntr_shard *shard, unsigned detour, bool on)
{
    pthread_mutex_lock(&shard->lock);
    PCNTR_STORE(shard->detours, on ? shard->detours | detour : shard->detours & ~detour);
    PCNTR_STORE(shard->fast_handle, shard->detours ? PCNTR_NO_HANDLE : shard->handle);
    pcntr_shard_end_shortcuts(shard);
    pthread_mutex_unlock(&shard->lock);
}

void pcntr_shard_reset(struct pcntr_shard *shard)
{
    while (shard->blocks) {
        struct pcntr_peer_block *block = shard->blocks;
        shard->blocks = block->next;
        pcntr_free(block->booked);
        pcntr_free(block);
    }
    while (shard->index) {
        struct pcntr_peer_index *index = shard->index;
        shard->index = index->outgrown;
        pcntr_free(index);
    }
    for (int id = 0; id < PCNTR_PEER_LISTS; id++)
        pcntr_free(shard->lists[id].peers);
    memset(shard->lists, 0, sizeof shard->lists);
    memset(shard->idle_visits, 0, sizeof shard->idle_visits);
    memset(shard->working_link, 0, sizeof shard->working_link);
    shard->detours = shard->peers = shard->mask = 0;
    shard->cells = no_cells;
    shard->delivered = shard->booked_operations = 0;
    /* The owner may be looking at these on behalf of another context right now, so they are stored one by one. */
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        for (int quarter = 0; quarter <= PCNTR_QUARTERS; quarter++) {
            PCNTR_STORE(shard->quarters[quarter][direction].operations, 0);
            PCNTR_STORE(shard->quarters[quarter][direction].bytes, 0);
        }
        PCNTR_STORE(shard->returned[direction], 0);
        PCNTR_STORE(shard->completed[direction], 0);
        shard->deferred_at_block[direction] = PCNTR_NO_BLOCK;
        shard->deferred[direction] = shard->blocking_peak[direction] = shard->peak[direction] = 0;
    }
    pcntr_shard_end_shortcuts(shard);
    PCNTR_STORE(shard->fast_handle, PCNTR_NO_HANDLE);
    PCNTR_STORE(shard->handle, PCNTR_NO_HANDLE);
}

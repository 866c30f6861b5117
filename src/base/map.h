/* A hash table from 64-bit keys to non-NULL pointers. Not thread safe. All zeros is an empty one. */
#ifndef PCNTR_MAP_H
#define PCNTR_MAP_H

#include <stddef.h>

#include "base/cell.h"

struct pcntr_map_cell {
    uint64_t key;
    void *value;
};

struct pcntr_map {
    struct pcntr_map_cell *cells;
    size_t mask;
    size_t size;
};

PCNTR_INLINE size_t pcntr_map_home(const struct pcntr_map *map, uint64_t key)
{
    return (size_t)__builtin_bswap64(key * UINT64_C(0x9e3779b97f4a7c15)) & map->mask;
}

/* The key's cell, or the empty one where it belongs. The map must have cells. */
PCNTR_INLINE struct pcntr_map_cell *pcntr_map_probe(const struct pcntr_map *map, uint64_t key)
{
    size_t at = pcntr_map_home(map, key);
    while (map->cells[at].key != key && map->cells[at].value)
        at = (at + 1) & map->mask;
    return &map->cells[at];
}

PCNTR_INLINE void *pcntr_map_get(const struct pcntr_map *map, uint64_t key)
{
    return map->cells ? pcntr_map_probe(map, key)->value : NULL;
}

/* Adds or replaces. False if memory ran out, which replacing never does. */
bool pcntr_map_put(struct pcntr_map *map, uint64_t key, void *value);

void pcntr_map_remove(struct pcntr_map *map, uint64_t key);

/* Folds `value` into a running hash that is the same on every PE. */
PCNTR_INLINE uint64_t pcntr_hash(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return hash ^ hash >> 29;
}

uint64_t pcntr_hash_text(uint64_t hash, const char *text);

#endif

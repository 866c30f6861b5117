#include "base/map.h"

#include "base/memory.h"

static bool grow(struct pcntr_map *map)
{
    size_t capacity = map->cells ? 2 * (map->mask + 1) : 16;
    struct pcntr_map larger = {pcntr_allocate(capacity * sizeof *map->cells), capacity - 1, map->size};
    if (!larger.cells)
        return false;
    for (size_t at = 0; map->cells && at <= map->mask; at++)
        if (map->cells[at].value)
            *pcntr_map_probe(&larger, map->cells[at].key) = map->cells[at];
    pcntr_free(map->cells);
    *map = larger;
    return true;
}

bool pcntr_map_put(struct pcntr_map *map, uint64_t key, void *value)
{
    if (!pcntr_map_get(map, key)) {
        if ((!map->cells || 2 * map->size > map->mask) && !grow(map))
            return false;
        map->size++;
    }
    *pcntr_map_probe(map, key) = (struct pcntr_map_cell){key, value};
    return true;
}

void pcntr_map_remove(struct pcntr_map *map, uint64_t key)
{
    if (!pcntr_map_get(map, key))
        return;
    size_t hole = (size_t)(pcntr_map_probe(map, key) - map->cells);
    /* Later entries of the run move back, so that no probe stops early and no tombstone is left. */
    for (size_t at = (hole + 1) & map->mask; map->cells[at].value; at = (at + 1) & map->mask) {
        size_t displacement = (at - pcntr_map_home(map, map->cells[at].key)) & map->mask;
        if (displacement >= ((at - hole) & map->mask)) {
            map->cells[hole] = map->cells[at];
            hole = at;
        }
    }
    map->cells[hole] = (struct pcntr_map_cell){0, NULL};
    map->size--;
}

uint64_t pcntr_hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = pcntr_hash(hash, (unsigned char)*text);
    return hash;
}

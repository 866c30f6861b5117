#include "core/group.h"

#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "core/map.h"
#include "core/process.h"

struct pcntr_group *pcntr_groups;

static struct pcntr_group **list_end = &pcntr_groups;
static struct pcntr_map by_hash;

static bool is_strided(const struct pcntr_group *shape, const int *members)
{
    for (int rank = 0; members && rank < shape->size; rank++)
        if (members[rank] == PCNTR_NO_PE || members[rank] != shape->first + (int64_t)rank * shape->stride)
            return false;
    return true;
}

static struct pcntr_group *keep(const struct pcntr_group *shape, const int *irregular)
{
    size_t members_size = irregular ? (size_t)shape->size * sizeof *irregular : 0;
    struct pcntr_group *group = malloc(sizeof *group + members_size);
    if (!group || !pcntr_map_put(&by_hash, shape->hash, group)) {
        free(group);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    *group = *shape;
    group->index = (int)by_hash.size - 1;
    if (irregular)
        group->members = memcpy(group + 1, irregular, members_size);
    *list_end = group;
    list_end = &group->next;
    pcntr_metadata_changed();
    return group;
}

struct pcntr_group *pcntr_group_of(const int *members, int size)
{
    struct pcntr_group shape = {
        .size = size,
        .first = members && size > 0 ? members[0] : 0,
        .stride = members && size > 1 ? members[1] - members[0] : 1,
    };
    const int *irregular = is_strided(&shape, members) ? NULL : members;
    shape.hash = pcntr_hash(pcntr_hash(pcntr_hash(0, (uint64_t)size), (uint64_t)shape.first), (uint64_t)shape.stride);
    for (int rank = 0; irregular && rank < size; rank++)
        shape.hash = pcntr_hash(shape.hash, (uint64_t)irregular[rank]);

    pcntr_lock();
    struct pcntr_group *group = pcntr_map_get(&by_hash, shape.hash);
    if (!group)
        group = keep(&shape, irregular);
    pcntr_unlock();
    return group;
}

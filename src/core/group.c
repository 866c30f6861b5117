#include "core/group.h"

#include <string.h>

#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"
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

static struct pcntr_group shape_of(const int *members, int size)
{
    struct pcntr_group shape = {
        .size = size,
        .first = members && size > 0 ? members[0] : 0,
        .stride = members && size > 1 ? members[1] - members[0] : 1,
    };
    shape.members = is_strided(&shape, members) ? NULL : (int *)members;
    shape.hash = pcntr_hash(pcntr_hash(pcntr_hash(0, (uint64_t)size), (uint64_t)shape.first), (uint64_t)shape.stride);
    for (int rank = 0; shape.members && rank < size; rank++)
        shape.hash = pcntr_hash(shape.hash, (uint64_t)shape.members[rank]);
    return shape;
}

struct pcntr_group *pcntr_group_copy(const struct pcntr_group *shape)
{
    size_t members_size = shape->members ? (size_t)shape->size * sizeof *shape->members : 0;
    struct pcntr_group *group = pcntr_allocate(sizeof *group + members_size);
    if (!group) {
        pcntr_warn_out_of_memory();
        return NULL;
    }
    *group = *shape;
    if (shape->members)
        group->members = memcpy(group + 1, shape->members, members_size);
    return group;
}

static struct pcntr_group *keep(const struct pcntr_group *shape)
{
    struct pcntr_group *group = pcntr_group_copy(shape);
    if (!group || !pcntr_map_put(&by_hash, shape->hash, group)) {
        pcntr_free(group);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    group->index = (int)by_hash.size - 1;
    *list_end = group;
    list_end = &group->next;
    pcntr_metadata_changed();
    return group;
}

struct pcntr_group *pcntr_group_share(const struct pcntr_group *group)
{
    pcntr_lock();
    struct pcntr_group *shared = pcntr_map_get(&by_hash, group->hash);
    if (!shared)
        shared = keep(group);
    pcntr_unlock();
    return shared;
}

struct pcntr_group *pcntr_group_of(const int *members, int size)
{
    struct pcntr_group shape = shape_of(members, size);
    return pcntr_group_share(&shape);
}

struct pcntr_group *pcntr_group_private(const int *members, int size)
{
    struct pcntr_group shape = shape_of(members, size);
    return pcntr_group_copy(&shape);
}

void pcntr_describe_group(struct pcntr_document *document, const char *key, const struct pcntr_group *group)
{
    pcntr_doc_object(document, key);
    pcntr_doc_number(document, "size", (uint64_t)group->size);
    if (group->members) {
        pcntr_doc_list(document, "members");
        for (int rank = 0; rank < group->size; rank++)
            pcntr_doc_optional(document, NULL, group->members[rank] != PCNTR_NO_PE, (uint64_t)group->members[rank]);
        pcntr_doc_end(document);
    } else {
        pcntr_doc_number(document, "first", (uint64_t)group->first);
        pcntr_doc_signed(document, "stride", group->stride);
    }
    pcntr_doc_end(document);
}

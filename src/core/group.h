/* The members of a team or communicator, as world PEs. Equal groups are one object, which is never freed. */
#ifndef PCNTR_GROUP_H
#define PCNTR_GROUP_H

#include "base/document.h"

enum { PCNTR_NO_PE = -1 };

struct pcntr_group {
    struct pcntr_group *next;
    uint64_t hash; /* the same on every member */
    int index;
    int size;
    int first;
    int stride;
    int *members; /* NULL if rank r is PE first + r * stride */
    uint64_t windows_made;
};

extern struct pcntr_group *pcntr_groups; /* oldest first; lock held */

/* `members` holds world PEs or PCNTR_NO_PE; NULL stands for 0, 1, 2, ... Returns NULL if memory ran out. */
struct pcntr_group *pcntr_group_of(const int *members, int size);

/* The same, as a copy that the caller frees. It has no index, and is not in the metadata. */
struct pcntr_group *pcntr_group_private(const int *members, int size);

/* Another private one like it. */
struct pcntr_group *pcntr_group_copy(const struct pcntr_group *shape);

/* The lasting object that equals a private one. */
struct pcntr_group *pcntr_group_share(const struct pcntr_group *group);

/* As an object with its size, and its members or their stride. */
void pcntr_describe_group(struct pcntr_document *document, const char *key, const struct pcntr_group *group);

static inline int pcntr_group_pe(const struct pcntr_group *group, int rank)
{
    return group->members ? group->members[rank] : group->first + rank * group->stride;
}

#endif

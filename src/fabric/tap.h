/* What every part of the tap shares. The tap points each libfabric object at copies of its function tables, which lie
 * inside the tap's record of that object, so a wrapper finds the record from the table with no look-up. */
#ifndef PCNTR_FABRIC_TAP_H
#define PCNTR_FABRIC_TAP_H

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include "core/series.h"

#pragma GCC visibility push(hidden)

enum { PCNTR_TABLE_WORDS = 32 };

/* A copy has room for the members that a newer libfabric adds. */
#define PCNTR_TABLE(type)                                                                                              \
    struct {                                                                                                           \
        struct type *real;                                                                                             \
        union {                                                                                                        \
            struct type ops;                                                                                           \
            void *room[PCNTR_TABLE_WORDS];                                                                             \
        };                                                                                                             \
    }

/* Copies `original` by its size, but at least up to `last`, the last member that callers use without looking at the
 * size; some providers state it wrongly. False, with a warning, if the table does not fit. */
#define PCNTR_COPY_TABLE(table, original, last)                                                                        \
    ((table).real = (original),                                                                                        \
     pcntr_fabric_copy_table((table).room, (table).real, offsetof(__typeof__((table).ops), last) + sizeof(void *)))

bool pcntr_fabric_copy_table(void **copy, const void *original, size_t least);

/* A member that the provider lacks stays NULL. */
#define PCNTR_WRAP(table, member, wrapper) ((table).ops.member = (table).ops.member ? (wrapper) : NULL)

#define PCNTR_RECORD_OF(pointer, type, table) ((struct type *)((char *)(pointer)-offsetof(struct type, table.ops)))

/* Zeroed and aligned to a cache line. NULL, with a warning, if memory is out. */
void *pcntr_fabric_allocate(size_t size);

/* How many of the tap's wrappers this thread is in. Providers call their own tables, which must not count again. */
extern PCNTR_THREAD_LOCAL int pcntr_fabric_depth;

#define PCNTR_INSIDE(call)                                                                                             \
    __extension__({                                                                                                    \
        pcntr_fabric_depth++;                                                                                          \
        __auto_type inside_result = (call);                                                                            \
        pcntr_fabric_depth--;                                                                                          \
        inside_result;                                                                                                 \
    })

/* Set once the process has begun to exit, when libfabric may be torn down under the collector. */
extern bool pcntr_fabric_exiting;

#pragma GCC visibility pop

#endif

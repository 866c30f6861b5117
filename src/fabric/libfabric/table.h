/* How the tap intercepts calls. A libfabric object holds pointers to tables of functions, and the tap points them at
 * copies that hold its wrappers. Each copy lies inside the tap's record of the object, so a wrapper finds the record
 * from the table's address, with no look-up. */
#ifndef PCNTR_LIBFABRIC_TABLE_H
#define PCNTR_LIBFABRIC_TABLE_H

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/fi_trigger.h>

#include "fabric/tap.h"

enum { PCNTR_TABLE_WORDS = 32 };

/* The provider's table, and the copy, which has room for the members that a newer libfabric adds. */
#define PCNTR_TABLE(type)                                                                                              \
    struct {                                                                                                           \
        struct type *real;                                                                                             \
        union {                                                                                                        \
            struct type ops;                                                                                           \
            void *room[PCNTR_TABLE_WORDS];                                                                             \
        };                                                                                                             \
    }

/* Copies as much of `original` as its `size` member says, but at least up to the member `last`, since some providers
 * state too small a size. False if there is no table yet, or, with a warning, if it does not fit. */
#define PCNTR_COPY_TABLE(table, original, last)                                                                        \
    ((table).real = (original),                                                                                        \
     pcntr_fabric_copy_table((table).room, (table).real, offsetof(__typeof__((table).ops), last) + sizeof(void *)))

bool pcntr_fabric_copy_table(void **copy, const void *original, size_t least);

/* A member that the provider lacks stays NULL. */
#define PCNTR_WRAP(table, member, wrapper) ((table).ops.member = (table).ops.member ? (wrapper) : NULL)

#define PCNTR_RECORD_OF(pointer, type, table) ((struct type *)((char *)(pointer)-offsetof(struct type, table.ops)))

#endif

/* What the wrappers of sends and of transfers share. */
#ifndef PCNTR_LIBFABRIC_OPERATIONS_H
#define PCNTR_LIBFABRIC_OPERATIONS_H

#include "fabric/libfabric/endpoint.h"

PCNTR_INLINE uint64_t vector_bytes(const struct iovec *parts, size_t count)
{
    uint64_t bytes = 0;
    for (size_t index = 0; index < count; index++)
        bytes += parts[index].iov_len;
    return bytes;
}

#define LIST(...) __VA_ARGS__

/* Whether an operation will get no queue entry. */
#define BY_DEFAULT endpoint->is_silent
#define BY_FLAGS (endpoint->is_selective && !(flags & FI_COMPLETION))

#endif

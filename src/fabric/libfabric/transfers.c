#include "fabric/libfabric/transfers.h"

#include <complex.h>

#include "fabric/libfabric/completions.h"
#include "fabric/libfabric/operations.h"

PCNTR_INLINE uint64_t size_of(enum fi_datatype type)
{
    /* In the order of enum fi_datatype, without its names, since the runtime's libfabric may be newer than these
     * headers. */
    /* clang-format off */
    static const uint8_t sizes[] = {
        1, 1, 2, 2, 4, 4, 8, 8, /* the integers */
        sizeof(float), sizeof(double), sizeof(float complex), sizeof(double complex),
        sizeof(long double), sizeof(long double complex),
        16, 16, 2, 2, 1, 1, /* 128-bit integers, and 16-bit and 8-bit floats */
    };
    /* clang-format on */
    return (size_t)type < sizeof sizes ? sizes[type] : 0;
}

PCNTR_INLINE uint64_t element_bytes(const struct fi_ioc *parts, size_t count, enum fi_datatype type)
{
    uint64_t elements = 0;
    for (size_t index = 0; index < count; index++)
        elements += parts[index].count;
    return elements * size_of(type);
}

/* For a direction with no counter. An operation that will get no queue entry counts as complete at once. Any other
 * that comes here is a fetching atomic. */
static __attribute__((noinline)) void count_with_queue(struct pcntr_sums *sums, enum pcntr_direction direction,
                                                       bool silent)
{
    pcntr_sums_add(sums, silent ? PCNTR_SUM_DONE + direction : PCNTR_SUM_FETCHES, 1);
}

static __attribute__((noinline)) void count_as_guest(struct pcntr_sums *sums, enum pcntr_direction direction,
                                                     uint64_t bytes)
{
    pcntr_sums_add(sums, PCNTR_SUM_BYTES + direction, bytes);
    pcntr_sums_add(sums, PCNTR_SUM_ISSUED + direction, 1);
}

PCNTR_INLINE void count_operation(struct pcntr_endpoint *endpoint, enum pcntr_direction direction, uint64_t bytes,
                                  bool silent, bool is_atomic)
{
    struct pcntr_sums *sums = endpoint->sums;
    if (!endpoint->counters[direction] && (silent || (is_atomic && direction == PCNTR_READ)))
        count_with_queue(sums, direction, silent);
    if (PCNTR_UNLIKELY(!pcntr_sums_is_mine(sums))) {
        count_as_guest(sums, direction, bytes);
        return;
    }
    pcntr_add(&sums->owners[PCNTR_SUM_BYTES + direction], bytes);
    pcntr_add(&sums->owners[PCNTR_SUM_ISSUED + direction], 1);
}

enum { rma_is_atomic = false, atomic_is_atomic = true };

/* A provider may build one form on another through the table, and only the outer call counts. */
#define TRANSFER(table, member, direction, bytes, silent, parameters, arguments)                                       \
    static ssize_t table##_##member(struct fid_ep *fid, LIST parameters)                                               \
    {                                                                                                                  \
        struct pcntr_endpoint *endpoint = PCNTR_RECORD_OF(fid->table, pcntr_endpoint, table);                          \
        if (PCNTR_UNLIKELY(!PCNTR_LOAD(endpoint->sums)) && pcntr_fabric_depth == 0)                                    \
            pcntr_endpoint_first_use(endpoint);                                                                        \
        ssize_t outcome = PCNTR_INSIDE(endpoint->table.real->member(fid, LIST arguments));                             \
        if (PCNTR_LIKELY(outcome == 0 && pcntr_fabric_depth == 0))                                                     \
            count_operation(endpoint, direction, bytes, silent, table##_is_atomic);                                    \
        return outcome;                                                                                                \
    }

/* Groups of parameters. The name with an underscore passes the same group on as arguments. */
#define PLACE fi_addr_t peer, uint64_t address, uint64_t key
#define PLACE_ peer, address, key
#define SOURCE const void *buffer, size_t count, void *descriptor
#define SOURCE_ buffer, count, descriptor
#define VECTOR(type) const struct type *parts, void **descriptors, size_t count
#define VECTOR_ parts, descriptors, count
#define OPERATION PLACE, enum fi_datatype type, enum fi_op operation
#define OPERATION_ PLACE_, type, operation
#define RESULT void *result, void *result_descriptor
#define RESULT_ result, result_descriptor
#define RESULTS struct fi_ioc *results, void **result_descriptors, size_t result_count
#define RESULTS_ results, result_descriptors, result_count
#define COMPARED const struct fi_ioc *compared, void **compared_descriptors, size_t compared_count
#define COMPARED_ compared, compared_descriptors, compared_count

/* clang-format off */
TRANSFER(rma, read, PCNTR_READ, count, BY_DEFAULT,
         (void *buffer, size_t count, void *descriptor, PLACE, void *context), (SOURCE_, PLACE_, context))
TRANSFER(rma, readv, PCNTR_READ, vector_bytes(parts, count), BY_DEFAULT,
         (VECTOR(iovec), PLACE, void *context), (VECTOR_, PLACE_, context))
TRANSFER(rma, readmsg, PCNTR_READ, vector_bytes(message->msg_iov, message->iov_count), BY_FLAGS,
         (const struct fi_msg_rma *message, uint64_t flags), (message, flags))
TRANSFER(rma, write, PCNTR_WRITE, count, BY_DEFAULT,
         (SOURCE, PLACE, void *context), (SOURCE_, PLACE_, context))
TRANSFER(rma, writev, PCNTR_WRITE, vector_bytes(parts, count), BY_DEFAULT,
         (VECTOR(iovec), PLACE, void *context), (VECTOR_, PLACE_, context))
TRANSFER(rma, writemsg, PCNTR_WRITE, vector_bytes(message->msg_iov, message->iov_count), BY_FLAGS,
         (const struct fi_msg_rma *message, uint64_t flags), (message, flags))
TRANSFER(rma, inject, PCNTR_WRITE, count, true,
         (const void *buffer, size_t count, PLACE), (buffer, count, PLACE_))
TRANSFER(rma, writedata, PCNTR_WRITE, count, BY_DEFAULT,
         (SOURCE, uint64_t data, PLACE, void *context), (SOURCE_, data, PLACE_, context))
TRANSFER(rma, injectdata, PCNTR_WRITE, count, true,
         (const void *buffer, size_t count, uint64_t data, PLACE), (buffer, count, data, PLACE_))

TRANSFER(atomic, write, PCNTR_WRITE, count * size_of(type), BY_DEFAULT,
         (SOURCE, OPERATION, void *context), (SOURCE_, OPERATION_, context))
TRANSFER(atomic, writev, PCNTR_WRITE, element_bytes(parts, count, type), BY_DEFAULT,
         (VECTOR(fi_ioc), OPERATION, void *context), (VECTOR_, OPERATION_, context))
TRANSFER(atomic, writemsg, PCNTR_WRITE, element_bytes(message->msg_iov, message->iov_count, message->datatype), BY_FLAGS,
         (const struct fi_msg_atomic *message, uint64_t flags), (message, flags))
TRANSFER(atomic, inject, PCNTR_WRITE, count * size_of(type), true,
         (const void *buffer, size_t count, OPERATION), (buffer, count, OPERATION_))
TRANSFER(atomic, readwrite, PCNTR_READ, count * size_of(type), BY_DEFAULT,
         (SOURCE, RESULT, OPERATION, void *context), (SOURCE_, RESULT_, OPERATION_, context))
TRANSFER(atomic, readwritev, PCNTR_READ, element_bytes(results, result_count, type), BY_DEFAULT,
         (VECTOR(fi_ioc), RESULTS, OPERATION, void *context), (VECTOR_, RESULTS_, OPERATION_, context))
TRANSFER(atomic, readwritemsg, PCNTR_READ, element_bytes(results, result_count, message->datatype), BY_FLAGS,
         (const struct fi_msg_atomic *message, RESULTS, uint64_t flags), (message, RESULTS_, flags))
TRANSFER(atomic, compwrite, PCNTR_READ, count * size_of(type), BY_DEFAULT,
         (SOURCE, const void *compared, void *compared_descriptor, RESULT, OPERATION, void *context),
         (SOURCE_, compared, compared_descriptor, RESULT_, OPERATION_, context))
TRANSFER(atomic, compwritev, PCNTR_READ, element_bytes(results, result_count, type), BY_DEFAULT,
         (VECTOR(fi_ioc), COMPARED, RESULTS, OPERATION, void *context),
         (VECTOR_, COMPARED_, RESULTS_, OPERATION_, context))
TRANSFER(atomic, compwritemsg, PCNTR_READ, element_bytes(results, result_count, message->datatype), BY_FLAGS,
         (const struct fi_msg_atomic *message, COMPARED, RESULTS, uint64_t flags),
         (message, COMPARED_, RESULTS_, flags))
/* clang-format on */

#define WRAP(table, member) PCNTR_WRAP(endpoint->table, member, table##_##member)

void pcntr_transfers_tap(struct pcntr_endpoint *endpoint)
{
    struct fid_ep *fid = endpoint->fid;
    if (fid->rma != &endpoint->rma.ops && PCNTR_COPY_TABLE(endpoint->rma, fid->rma, injectdata)) {
        WRAP(rma, read);
        WRAP(rma, readv);
        WRAP(rma, readmsg);
        WRAP(rma, write);
        WRAP(rma, writev);
        WRAP(rma, writemsg);
        WRAP(rma, inject);
        WRAP(rma, writedata);
        WRAP(rma, injectdata);
        fid->rma = &endpoint->rma.ops;
    }
    if (fid->atomic != &endpoint->atomic.ops && PCNTR_COPY_TABLE(endpoint->atomic, fid->atomic, compwritevalid)) {
        WRAP(atomic, write);
        WRAP(atomic, writev);
        WRAP(atomic, writemsg);
        WRAP(atomic, inject);
        WRAP(atomic, readwrite);
        WRAP(atomic, readwritev);
        WRAP(atomic, readwritemsg);
        WRAP(atomic, compwrite);
        WRAP(atomic, compwritev);
        WRAP(atomic, compwritemsg);
        fid->atomic = &endpoint->atomic.ops;
    }
}

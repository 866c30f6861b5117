#include "fabric/libfabric/messages.h"

#include "fabric/libfabric/operations.h"

/* Before the send, since another thread may read its entry at once. */
PCNTR_INLINE void expect_entry(const struct pcntr_endpoint *endpoint)
{
    struct pcntr_queue *queue = endpoint->queue;
    if (PCNTR_UNLIKELY(!queue || !queue->entry_size))
        pcntr_sends_miss_completions(&pcntr_libfabric_sends);
    else if (PCNTR_UNLIKELY(!PCNTR_LOAD(queue->counts_sends)))
        PCNTR_STORE(queue->counts_sends, true);
}

static __attribute__((noinline)) void count_as_guest(uint64_t bytes, bool is_complete)
{
    pcntr_sends_issued(&pcntr_libfabric_sends, bytes);
    if (is_complete)
        pcntr_sends_completed(&pcntr_libfabric_sends, 1);
}

PCNTR_INLINE void count_send(uint64_t bytes, bool is_complete)
{
    struct pcntr_sums *sums = &pcntr_libfabric_sends.sums;
    if (PCNTR_UNLIKELY(!pcntr_sums_is_mine(sums))) {
        count_as_guest(bytes, is_complete);
        return;
    }
    pcntr_add(&sums->owners[PCNTR_SUM_BYTES], bytes);
    pcntr_add(&sums->owners[PCNTR_SUM_ISSUED], 1);
    if (is_complete)
        pcntr_add(&sums->owners[PCNTR_SUM_DONE], 1);
}

/* A send that will get no queue entry, which is what `silent` says, counts as complete at once. */
#define SEND(table, member, bytes, silent, parameters, arguments)                                                      \
    static ssize_t table##_##member(struct fid_ep *fid, LIST parameters)                                               \
    {                                                                                                                  \
        const struct pcntr_endpoint *endpoint = PCNTR_RECORD_OF(fid->table, pcntr_endpoint, table);                    \
        if (pcntr_fabric_depth > 0)                                                                                    \
            return endpoint->table.real->member(fid, LIST arguments);                                                  \
        bool is_silent = silent;                                                                                       \
        uint64_t size = bytes;                                                                                         \
        if (!is_silent)                                                                                                \
            expect_entry(endpoint);                                                                                    \
        ssize_t outcome = PCNTR_OUTERMOST(endpoint->table.real->member(fid, LIST arguments));                          \
        if (PCNTR_LIKELY(outcome == 0))                                                                                \
            count_send(size, is_silent);                                                                               \
        return outcome;                                                                                                \
    }

#define SOURCE const void *buffer, size_t count

/* `to` is the parameters that say where a message goes, and `to_` passes them on. */
/* clang-format off */
#define SENDS(table, Message, to, to_)                                                                                 \
    SEND(table, send, count, BY_DEFAULT,                                                                               \
         (SOURCE, void *descriptor, LIST to, void *context), (buffer, count, descriptor, LIST to_, context))           \
    SEND(table, sendv, vector_bytes(parts, count), BY_DEFAULT,                                                         \
         (const struct iovec *parts, void **descriptors, size_t count, LIST to, void *context),                        \
         (parts, descriptors, count, LIST to_, context))                                                               \
    SEND(table, sendmsg, vector_bytes(message->msg_iov, message->iov_count), BY_FLAGS,                                 \
         (const struct Message *message, uint64_t flags), (message, flags))                                            \
    SEND(table, inject, count, true, (SOURCE, LIST to), (buffer, count, LIST to_))                                     \
    SEND(table, senddata, count, BY_DEFAULT, (SOURCE, void *descriptor, uint64_t data, LIST to, void *context),        \
         (buffer, count, descriptor, data, LIST to_, context))                                                         \
    SEND(table, injectdata, count, true, (SOURCE, uint64_t data, LIST to), (buffer, count, data, LIST to_))
/* clang-format on */

SENDS(msg, fi_msg, (fi_addr_t peer), (peer))
SENDS(tagged, fi_msg_tagged, (fi_addr_t peer, uint64_t tag), (peer, tag))

#define WRAP(table, member) PCNTR_WRAP(endpoint->table, member, table##_##member)
#define TAP(table)                                                                                                     \
    if (fid->table != &endpoint->table.ops && PCNTR_COPY_TABLE(endpoint->table, fid->table, injectdata)) {             \
        WRAP(table, send);                                                                                             \
        WRAP(table, sendv);                                                                                            \
        WRAP(table, sendmsg);                                                                                          \
        WRAP(table, inject);                                                                                           \
        WRAP(table, senddata);                                                                                         \
        WRAP(table, injectdata);                                                                                       \
        fid->table = &endpoint->table.ops;                                                                             \
    }

static bool sends(const struct pcntr_endpoint *endpoint, uint64_t kind)
{
    size_t class = endpoint->fid->fid.fclass;
    return class != FI_CLASS_SEP && class != FI_CLASS_RX_CTX &&
           (!endpoint->capabilities || endpoint->capabilities & kind);
}

void pcntr_messages_tap(struct pcntr_endpoint *endpoint)
{
    struct fid_ep *fid = endpoint->fid;
    if (sends(endpoint, FI_MSG))
        TAP(msg)
    if (sends(endpoint, FI_TAGGED))
        TAP(tagged)
}

void pcntr_messages_untap(struct pcntr_endpoint *endpoint)
{
    struct fid_ep *fid = endpoint->fid;
    if (endpoint->msg.real && fid->msg == &endpoint->msg.ops)
        fid->msg = endpoint->msg.real;
    if (endpoint->tagged.real && fid->tagged == &endpoint->tagged.ops)
        fid->tagged = endpoint->tagged.real;
}

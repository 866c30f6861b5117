#include "fabric/libfabric/queue.h"

#include <alloca.h>

#include "base/memory.h"

/* By the base table, and not the table of reads, which another thread's fi_enable can replace while this one is
 * entering a wrapper. */
#define QUEUE_OF(queue) PCNTR_RECORD_OF((queue)->fid.ops, pcntr_queue, base)

/* A widened read uses a buffer on the stack. A queue may always return fewer entries than were asked for. */
enum { MOST_WIDENED = 256 };

struct pcntr_sends pcntr_libfabric_sends;

static pthread_mutex_t followers_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t samples_taken;

void pcntr_queue_sample_taken(void)
{
    pcntr_add(&samples_taken, 1);
}

void pcntr_queue_follow(struct pcntr_queue *queue, struct pcntr_event_counter *counter)
{
    pthread_mutex_lock(&followers_lock);
    counter->next_follower = queue->followers;
    PCNTR_STORE(queue->followers, counter);
    pthread_mutex_unlock(&followers_lock);
}

void pcntr_queue_unfollow(struct pcntr_queue *queue, struct pcntr_event_counter *counter)
{
    pthread_mutex_lock(&followers_lock);
    struct pcntr_event_counter **link = &queue->followers;
    while (*link && *link != counter)
        link = &(*link)->next_follower;
    if (*link)
        PCNTR_STORE(*link, counter->next_follower);
    pthread_mutex_unlock(&followers_lock);
}

static void read_followers(struct pcntr_queue *queue, ssize_t entries)
{
    uint64_t samples = PCNTR_LOAD(samples_taken);
    if (entries <= 0 && samples == PCNTR_LOAD(queue->followed_at))
        return;
    PCNTR_STORE(queue->followed_at, samples);
    pthread_mutex_lock(&followers_lock);
    for (struct pcntr_event_counter *counter = queue->followers; counter; counter = counter->next_follower)
        pcntr_counter_look(counter);
    pthread_mutex_unlock(&followers_lock);
}

PCNTR_INLINE void count_entry(const struct pcntr_queue *queue, bool failed, uint64_t flags)
{
    struct pcntr_sums *sums = &queue->account->sums;
    if (!(flags & (FI_RMA | FI_ATOMIC)) || flags & PCNTR_REMOTE_EVENTS)
        return;
    unsigned direction = flags & FI_READ ? PCNTR_READ : PCNTR_WRITE;
    if (flags & FI_ATOMIC && queue->blurs_atomics)
        pcntr_sums_add(sums, failed ? PCNTR_SUM_ATOMICS_FAILED : PCNTR_SUM_ATOMICS_DONE, 1);
    else if (flags & PCNTR_LOCAL_EVENTS)
        pcntr_sums_add(sums, (failed ? PCNTR_SUM_FAILED : PCNTR_SUM_DONE) + direction, 1);
}

static __attribute__((noinline)) void count_sends(const struct pcntr_queue *queue, const char *entries, size_t count)
{
    uint64_t sends = 0;
    for (size_t at = 0; at < count; at++)
        sends += (((const struct fi_cq_msg_entry *)(entries + at * queue->entry_size))->flags & FI_SEND) != 0;
    if (sends)
        pcntr_sends_completed(&pcntr_libfabric_sends, sends);
}

/* `entries` is what the provider wrote, and `buffer` the runtime's. */
static __attribute__((noinline)) ssize_t finish(struct pcntr_queue *queue, ssize_t result, const void *entries,
                                                void *buffer)
{
    if (result > 0 && PCNTR_LOAD(queue->counts_completions)) {
        size_t size = queue->entry_size;
        uint64_t writes = 0; /* the commonest entry, added in one step */
        for (const char *entry = entries, *end = entry + (size_t)result * size; entry != end; entry += size) {
            uint64_t flags = ((const struct fi_cq_msg_entry *)entry)->flags;
            if (flags == (FI_RMA | FI_WRITE))
                writes++;
            else
                count_entry(queue, false, flags);
        }
        if (writes)
            pcntr_sums_add(&queue->account->sums, PCNTR_SUM_DONE + PCNTR_WRITE, writes);
    }
    if (result > 0 && PCNTR_LOAD(queue->counts_sends))
        count_sends(queue, entries, (size_t)result);
    if (entries != buffer)
        for (ssize_t index = 0; index < result; index++)
            ((struct fi_cq_entry *)buffer)[index].op_context =
                ((const struct fi_cq_msg_entry *)entries)[index].op_context;
    if (PCNTR_UNLIKELY(PCNTR_LOAD(queue->followers)))
        read_followers(queue, result);
    return result;
}

/* Most reads find nothing. */
PCNTR_INLINE ssize_t after_read(struct pcntr_queue *queue, ssize_t result, const void *entries, void *buffer)
{
    if (PCNTR_LIKELY(result <= 0 && !PCNTR_LOAD(queue->followers)) || !buffer)
        return result;
    return finish(queue, result, entries, buffer);
}

/* A provider's `read` may call its `readfrom` through the table, with the buffer that is already widened. Each way is a
 * function of its own, so that none saves registers for another. */
#define READER(name, member, parameters, ...)                                                                          \
    static __attribute__((noinline)) ssize_t name##_as_asked parameters                                                \
    {                                                                                                                  \
        struct pcntr_queue *queue = QUEUE_OF(fid);                                                                     \
        ssize_t result = PCNTR_OUTERMOST(queue->calls.real->member(fid, buffer, count, ##__VA_ARGS__));                \
        return after_read(queue, result, buffer, buffer);                                                              \
    }                                                                                                                  \
    static __attribute__((noinline)) ssize_t name##_widened parameters                                                 \
    {                                                                                                                  \
        struct pcntr_queue *queue = QUEUE_OF(fid);                                                                     \
        count = pcntr_min(count, MOST_WIDENED);                                                                        \
        void *entries = alloca(count * sizeof(struct fi_cq_msg_entry));                                                \
        ssize_t result = PCNTR_OUTERMOST(queue->calls.real->member(fid, entries, count, ##__VA_ARGS__));               \
        return after_read(queue, result, entries, buffer);                                                             \
    }                                                                                                                  \
    static ssize_t name parameters                                                                                     \
    {                                                                                                                  \
        struct pcntr_queue *queue = QUEUE_OF(fid);                                                                     \
        if (pcntr_fabric_depth > 0)                                                                                    \
            return queue->calls.real->member(fid, buffer, count, ##__VA_ARGS__);                                       \
        if (queue->is_widened && buffer)                                                                               \
            return name##_widened(fid, buffer, count, ##__VA_ARGS__);                                                  \
        return name##_as_asked(fid, buffer, count, ##__VA_ARGS__);                                                     \
    }

#define READS struct fid_cq *fid, void *buffer, size_t count
READER(read_now, read, (READS))
READER(read_from, readfrom, (READS, fi_addr_t *sources), sources)
READER(wait_and_read, sread, (READS, const void *condition, int timeout), condition, timeout)
READER(wait_and_read_from, sreadfrom, (READS, fi_addr_t *sources, const void *condition, int timeout), sources,
       condition, timeout)

static ssize_t read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
    struct pcntr_queue *queue = QUEUE_OF(fid);
    ssize_t result = PCNTR_INSIDE(queue->calls.real->readerr(fid, entry, flags));
    if (result > 0 && pcntr_fabric_depth == 0 && PCNTR_LOAD(queue->account) && !PCNTR_LOAD(queue->is_shared))
        count_entry(queue, true, entry->flags);
    if (result > 0 && pcntr_fabric_depth == 0 && PCNTR_LOAD(queue->counts_sends) && entry->flags & FI_SEND)
        pcntr_sends_completed(&pcntr_libfabric_sends, 1);
    return result;
}

static int close_queue(struct fid *fid)
{
    struct pcntr_queue *queue = PCNTR_RECORD_OF(fid->ops, pcntr_queue, base);
    int result = PCNTR_INSIDE(queue->base.real->close(fid));
    if (result != 0)
        return result;
    pcntr_lock();
    if (queue->account)
        pcntr_account_release(queue->account);
    pcntr_unlock();
    pcntr_free(queue);
    return 0;
}

struct pcntr_queue *pcntr_queue_of(struct fid *fid)
{
    bool is_tapped = fid && fid->fclass == FI_CLASS_CQ && fid->ops->close == close_queue;
    return is_tapped ? PCNTR_RECORD_OF(fid->ops, pcntr_queue, base) : NULL;
}

static size_t entry_size(enum fi_cq_format format)
{
    switch (format) {
    case FI_CQ_FORMAT_MSG:
        return sizeof(struct fi_cq_msg_entry);
    case FI_CQ_FORMAT_DATA:
        return sizeof(struct fi_cq_data_entry);
    case FI_CQ_FORMAT_TAGGED:
        return sizeof(struct fi_cq_tagged_entry);
    default:
        return 0;
    }
}

void pcntr_queue_wrap_reads(struct pcntr_queue *queue)
{
    struct fi_ops_cq *found = queue ? PCNTR_LOAD(queue->fid->ops) : NULL;
    if (!found || found == &queue->calls.ops || !PCNTR_COPY_TABLE(queue->calls, found, strerror))
        return;
    PCNTR_WRAP(queue->calls, read, read_now);
    PCNTR_WRAP(queue->calls, readfrom, read_from);
    PCNTR_WRAP(queue->calls, sread, wait_and_read);
    PCNTR_WRAP(queue->calls, sreadfrom, wait_and_read_from);
    PCNTR_WRAP(queue->calls, readerr, read_error);
    PCNTR_STORE(queue->fid->ops, &queue->calls.ops);
}

static bool wrap_tables(struct pcntr_queue *queue, struct fid_cq *fid)
{
    if (!PCNTR_COPY_TABLE(queue->base, fid->fid.ops, ops_open))
        return false;
    queue->fid = fid;
    pcntr_queue_wrap_reads(queue);
    if (queue->is_widened && fid->ops != &queue->calls.ops)
        return false;
    PCNTR_WRAP(queue->base, close, close_queue);
    fid->fid.ops = &queue->base.ops;
    return true;
}

int pcntr_queue_open(struct pcntr_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **fid, void *context)
{
    __auto_type open = domain->calls.real->cq_open;
    struct pcntr_queue *queue = pcntr_fabric_allocate(sizeof *queue);
    if (!queue)
        return open(domain->fid, attributes, fid, context);

    queue->blurs_atomics = domain->provider.blurs_atomics;
    /* An entry without flags does not tell a read from a write or a message. A queue with a wait condition is not
     * widened, since its threshold could be above MOST_WIDENED. */
    bool wants_widening = attributes->format == FI_CQ_FORMAT_CONTEXT && attributes->wait_cond == FI_CQ_COND_NONE;
    queue->is_left_narrow = wants_widening && !pcntr_provider_allows(&domain->provider, PCNTR_SAFE_WIDEN_QUEUE);
    if (wants_widening && !queue->is_left_narrow) {
        attributes->format = FI_CQ_FORMAT_MSG;
        int result = open(domain->fid, attributes, fid, context);
        attributes->format = FI_CQ_FORMAT_CONTEXT;
        queue->is_widened = true;
        queue->entry_size = sizeof(struct fi_cq_msg_entry);
        if (result == 0 && wrap_tables(queue, *fid))
            return 0;
        if (result == 0)
            fi_close(&(*fid)->fid);
    }
    queue->is_widened = false;
    queue->entry_size = entry_size(attributes->format);
    int result = open(domain->fid, attributes, fid, context);
    if (result != 0 || !wrap_tables(queue, *fid))
        pcntr_free(queue);
    return result;
}

#include "fabric/queue.h"

#include "fabric/account.h"

#define QUEUE_OF(fid) PCNTR_RECORD_OF((fid)->ops, pcntr_queue, calls)

/* A widened read goes through the stack. A queue may always return fewer entries than were asked for. */
enum { MOST_WIDENED = 256 };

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
    if (!(flags & (FI_RMA | FI_ATOMIC)) || !(flags & PCNTR_LOCAL_EVENTS) || flags & PCNTR_REMOTE_EVENTS)
        return;
    unsigned direction = flags & FI_READ ? PCNTR_READ : PCNTR_WRITE;
    if (flags & FI_ATOMIC && queue->blurs_atomics)
        pcntr_sums_add(sums, failed ? PCNTR_SUM_ATOMICS_FAILED : PCNTR_SUM_ATOMICS_DONE, 1);
    else
        pcntr_sums_add(sums, (failed ? PCNTR_SUM_FAILED : PCNTR_SUM_DONE) + direction, 1);
}

/* `entries` is what the provider wrote, and `buffer` the runtime's. */
PCNTR_INLINE ssize_t finish(struct pcntr_queue *queue, ssize_t result, const void *entries, void *buffer)
{
    if (result > 0 && PCNTR_LOAD(queue->counts_completions)) {
        for (ssize_t index = 0; index < result; index++) {
            const struct fi_cq_msg_entry *entry = (const void *)((const char *)entries + index * queue->entry_size);
            count_entry(queue, false, entry->flags);
        }
    }
    if (entries != buffer)
        for (ssize_t index = 0; index < result; index++)
            ((struct fi_cq_entry *)buffer)[index].op_context =
                ((const struct fi_cq_msg_entry *)entries)[index].op_context;
    if (PCNTR_UNLIKELY(PCNTR_LOAD(queue->followers)))
        read_followers(queue, result);
    return result;
}

/* A provider's `read` may call its `readfrom` through the table, with the buffer that is already widened. */
#define READER(name, member, parameters, ...)                                                                          \
    static ssize_t name parameters                                                                                     \
    {                                                                                                                  \
        struct pcntr_queue *queue = QUEUE_OF(fid);                                                                     \
        if (pcntr_fabric_depth > 0)                                                                                    \
            return queue->calls.real->member(fid, buffer, count, ##__VA_ARGS__);                                       \
        struct fi_cq_msg_entry wide[MOST_WIDENED];                                                                     \
        void *entries = buffer;                                                                                        \
        if (queue->is_widened && buffer) {                                                                             \
            entries = wide;                                                                                            \
            count = pcntr_min(count, MOST_WIDENED);                                                                    \
        }                                                                                                              \
        ssize_t result = PCNTR_INSIDE(queue->calls.real->member(fid, entries, count, ##__VA_ARGS__));                  \
        return buffer ? finish(queue, result, entries, buffer) : result;                                               \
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
    free(queue);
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

static bool wrap_tables(struct pcntr_queue *queue, struct fid_cq *fid)
{
    if (!PCNTR_COPY_TABLE(queue->base, fid->fid.ops, ops_open) || !PCNTR_COPY_TABLE(queue->calls, fid->ops, strerror))
        return false;
    PCNTR_WRAP(queue->base, close, close_queue);
    PCNTR_WRAP(queue->calls, read, read_now);
    PCNTR_WRAP(queue->calls, readfrom, read_from);
    PCNTR_WRAP(queue->calls, sread, wait_and_read);
    PCNTR_WRAP(queue->calls, sreadfrom, wait_and_read_from);
    PCNTR_WRAP(queue->calls, readerr, read_error);
    fid->fid.ops = &queue->base.ops;
    fid->ops = &queue->calls.ops;
    return true;
}

int pcntr_queue_open(struct pcntr_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **fid, void *context)
{
    __auto_type open = domain->calls.real->cq_open;
    struct pcntr_queue *queue = pcntr_fabric_allocate(sizeof *queue);
    if (!queue)
        return open(domain->fid, attributes, fid, context);

    queue->blurs_atomics = domain->provider.blurs_atomics;
    /* A bare context does not tell a read from a write or a message. A threshold could be above MOST_WIDENED. */
    if (attributes->format == FI_CQ_FORMAT_CONTEXT && attributes->wait_cond == FI_CQ_COND_NONE) {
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
        free(queue);
    return result;
}

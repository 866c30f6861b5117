#include "waits/epochs.h"

#include "base/log.h"
#include "base/memory.h"
#include "core/context.h"
#include "core/extension.h"

/* The transfers to one rank since they were last recorded. */
struct target {
    struct target *next_listed;
    struct pcntr_span all; /* `until_ns` is 0 if there were none; the site is the last one's */
    struct pcntr_span longest;
    int pe;
    bool listed;
    bool is_newly_locked; /* and not flushed since. The analysis takes the first flush as proof that the lock is held */
};

struct pcntr_epochs {
    pthread_mutex_t lock; /* taken only where threads can use the window at once */
    struct pcntr_map targets;
    struct target *listed; /* those that may have transfers */
    uint64_t fences;
    uint64_t posts;
    uint64_t starts;
    uint64_t passive_calls;
    bool is_newly_locked; /* as a whole */
};

static void drop_epochs(struct pcntr_context *context)
{
    struct pcntr_epochs *epochs = context->epochs;
    if (!epochs)
        return;
    for (size_t at = 0; epochs->targets.cells && at <= epochs->targets.mask; at++)
        pcntr_free(epochs->targets.cells[at].value);
    pcntr_free(epochs->targets.cells);
    pthread_mutex_destroy(&epochs->lock);
    pcntr_free(epochs);
    pcntr_add(&pcntr_waits_windows, UINT64_MAX);
}

static void make_epochs(struct pcntr_context *context)
{
    static struct pcntr_extension extension = {.context_closing = drop_epochs};
    struct pcntr_epochs *epochs = pcntr_allocate(sizeof *epochs);
    if (!epochs) {
        pcntr_warn_out_of_memory();
        return;
    }
    *epochs = (struct pcntr_epochs){.lock = PTHREAD_MUTEX_INITIALIZER};
    pcntr_lock();
    pcntr_extend(&extension);
    context->epochs = epochs;
    pcntr_add(&pcntr_waits_windows, 1);
    pcntr_unlock();
}

/* Takes the window's lock. NULL for a window or rank that is not counted. */
static struct pcntr_context *hold(struct pcntr_thread *thread, uintptr_t window, int rank, bool is_new)
{
    struct pcntr_shard *shard = pcntr_shard_of(thread, window);
    struct pcntr_context *context = shard ? shard->context : NULL;
    if (context && is_new)
        make_epochs(context);
    if (!context || !context->epochs || rank >= context->group->size)
        return NULL;
    if (context->concurrent)
        pthread_mutex_lock(&context->epochs->lock);
    return context;
}

static void release(struct pcntr_context *context)
{
    if (context->concurrent)
        pthread_mutex_unlock(&context->epochs->lock);
}

static struct target *target_of(struct pcntr_context *context, int rank)
{
    struct target *target = pcntr_map_get(&context->epochs->targets, (uint64_t)rank);
    if (target)
        return target;
    target = pcntr_allocate(sizeof *target);
    if (!target || !pcntr_map_put(&context->epochs->targets, (uint64_t)rank, target)) {
        pcntr_free(target);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    target->pe = pcntr_group_pe(context->group, rank);
    return target;
}

static uint64_t length_of(struct pcntr_span span)
{
    return span.until_ns - span.from_ns;
}

static void add_transfer(struct pcntr_epochs *epochs, struct target *target, struct pcntr_span call)
{
    bool first = !target->all.until_ns;
    if (first || length_of(call) > length_of(target->longest))
        target->longest = call;
    if (first || call.from_ns < target->all.from_ns)
        target->all.from_ns = call.from_ns;
    if (call.until_ns > target->all.until_ns) {
        target->all.until_ns = call.until_ns;
        target->all.site = call.site;
    }
    if (!target->listed) {
        target->listed = true;
        target->next_listed = epochs->listed;
        epochs->listed = target;
    }
}

void pcntr_epochs_transferred(struct pcntr_thread *thread, uintptr_t window, int rank, uint64_t entered_ns)
{
    struct pcntr_span call = {entered_ns, pcntr_now(), pcntr_current_site(thread) ? pcntr_current_site(thread)->id : 0};
    struct pcntr_context *context = rank >= 0 ? hold(thread, window, rank, false) : NULL;
    if (!context)
        return;
    struct target *target = target_of(context, rank);
    if (target)
        add_transfer(context->epochs, target, call);
    release(context);
}

static void close_target(struct pcntr_thread *thread, struct target *target, struct pcntr_wait_record record)
{
    record.peer = target->pe;
    record.detail = PCNTR_NONE;
    if (target->all.until_ns)
        pcntr_waits_note_span(thread, &record, target->all, &target->longest);
    target->all.until_ns = 0;
}

/* Records the transfers that a call completed. They go before the call's own record, so that if the cap on records is
 * reached in between, no call is recorded without all its transfers. */
static void close_targets(struct pcntr_thread *thread, struct pcntr_epochs *epochs, int rank,
                          enum pcntr_wait_event event, const struct pcntr_wait_record *call)
{
    if (!epochs->listed)
        return;
    struct pcntr_wait_record record = *call;
    record.event = event;
    if (rank == PCNTR_ALL_RANKS) {
        for (; epochs->listed; epochs->listed = epochs->listed->next_listed) {
            epochs->listed->listed = false;
            close_target(thread, epochs->listed, record);
        }
        return;
    }
    struct target *target = pcntr_map_get(&epochs->targets, (uint64_t)rank);
    /* The call's own record names the target, so the transfers tell more only if one of them was held up. */
    if (target && length_of(target->longest) >= PCNTR_NOTABLE_NS)
        close_target(thread, target, record);
    else if (target)
        target->all.until_ns = 0;
}

static void note_locked(struct pcntr_context *context, int rank)
{
    struct target *target = rank == PCNTR_ALL_RANKS ? NULL : target_of(context, rank);
    if (target)
        target->is_newly_locked = true;
    else
        context->epochs->is_newly_locked = true;
}

/* Returns whether a flush has transfers or a new lock to tell of. */
static bool note_flushed(struct pcntr_epochs *epochs, int rank)
{
    bool has_news = false;
    struct target *target = rank == PCNTR_ALL_RANKS ? NULL : pcntr_map_get(&epochs->targets, (uint64_t)rank);
    if (target) {
        has_news = target->is_newly_locked || target->all.until_ns;
        target->is_newly_locked = false;
    } else if (rank == PCNTR_ALL_RANKS) {
        has_news = epochs->is_newly_locked || epochs->listed;
        epochs->is_newly_locked = false;
    }
    return has_news;
}

/* With the window's lock held. */
static void record_call(struct pcntr_thread *thread, struct pcntr_context *context, enum pcntr_wait_event event,
                        int rank, int detail)
{
    struct pcntr_epochs *epochs = context->epochs;
    int peer = rank == PCNTR_ALL_RANKS ? PCNTR_NONE : pcntr_group_pe(context->group, rank);
    struct pcntr_wait_record record = {.event = event, .key = context->key, .peer = peer, .detail = detail};
    switch (event) {
    case PCNTR_ROW_FENCE:
        record.sequence = ++epochs->fences;
        record.detail = context->group->size;
        close_targets(thread, epochs, rank, PCNTR_ROW_FENCE_TRANSFERS, &record);
        break;
    case PCNTR_ROW_POST:
        record.sequence = ++epochs->posts;
        break;
    case PCNTR_ROW_WAIT:
        record.sequence = epochs->posts;
        break;
    case PCNTR_ROW_START:
        record.sequence = ++epochs->starts;
        break;
    case PCNTR_ROW_COMPLETE:
        record.sequence = epochs->starts;
        close_targets(thread, epochs, rank, PCNTR_ROW_START_TRANSFERS, &record);
        break;
    case PCNTR_ROW_LOCK:
        note_locked(context, rank);
        break;
    case PCNTR_ROW_UNLOCK:
    case PCNTR_ROW_FLUSH:
        record.sequence = ++epochs->passive_calls;
        close_targets(thread, epochs, rank, PCNTR_ROW_LOCK_TRANSFERS, &record);
        break;
    case PCNTR_ROW_CREATE:
        record.detail = context->group->size;
        break;
    default:
        break;
    }
    /* In the table an empty peer means all ranks, so a call on a process outside MPI_COMM_WORLD is left out. */
    if (rank == PCNTR_ALL_RANKS || peer != PCNTR_NO_PE)
        pcntr_waits_note(thread, &record);
}

bool pcntr_epochs_flushed(struct pcntr_thread *thread, uintptr_t window, int rank, bool was_empty)
{
    struct pcntr_context *context = hold(thread, window, rank, false);
    if (!context)
        return false;
    bool is_recorded =
        note_flushed(context->epochs, rank) || !was_empty || length_of(thread->waits->call) >= PCNTR_NOTABLE_NS;
    if (is_recorded)
        record_call(thread, context, PCNTR_ROW_FLUSH, rank, PCNTR_NONE);
    release(context);
    return !is_recorded;
}

void pcntr_epochs_synchronized(struct pcntr_thread *thread, uintptr_t window, enum pcntr_wait_event event, int rank,
                               int detail)
{
    struct pcntr_context *context = hold(thread, window, rank, event == PCNTR_ROW_CREATE);
    if (!context)
        return;
    record_call(thread, context, event, rank, detail);
    release(context);
}

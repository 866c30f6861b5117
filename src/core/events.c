#include "core/events.h"

#include <limits.h>
#include <sched.h>

#include "core/context.h"

enum { MOST_SUBSCRIPTIONS = 32 };

static struct subscription {
    unsigned events; /* 0 while it is free */
    unsigned running;
    int id;
    uintptr_t scope;
    pcntr_callback_t callback;
    void *argument;
} subscriptions[MOST_SUBSCRIPTIONS];

unsigned pcntr_wanted_events;

static pthread_mutex_t subscriptions_lock = PTHREAD_MUTEX_INITIALIZER;
static PCNTR_THREAD_LOCAL int callbacks_running_here;

static void update_wanted(void)
{
    unsigned wanted = 0;
    for (int at = 0; at < MOST_SUBSCRIPTIONS; at++)
        wanted |= subscriptions[at].events;
    PCNTR_STORE(pcntr_wanted_events, wanted);
    PCNTR_STORE(pcntr_calls_have_subscribers, (wanted & (PCNTR_EVENT_REQUEST_BEGIN | PCNTR_EVENT_REQUEST_END |
                                                         PCNTR_EVENT_EPOCH_BEGIN | PCNTR_EVENT_EPOCH_END)) != 0);
    /* Each thread then looks again whether it is watched. */
    pcntr_lock();
    pcntr_disarm_sites();
    pcntr_unlock();
}

int pcntr_subscribe(unsigned events, uintptr_t scope, pcntr_callback_t callback, void *argument,
                    pcntr_subscription_t *subscription)
{
    static int last_id;
    if (!callback || !events || events & ~(unsigned)PCNTR_EVENT_ALL)
        return PCNTR_EINVAL;
    int result = PCNTR_ENOMEM;
    pthread_mutex_lock(&subscriptions_lock);
    for (struct subscription *slot = subscriptions; result && slot < subscriptions + MOST_SUBSCRIPTIONS; slot++) {
        if (slot->events || __atomic_load_n(&slot->running, __ATOMIC_SEQ_CST))
            continue;
        slot->id = last_id = last_id % INT_MAX + 1;
        slot->scope = scope;
        slot->callback = callback;
        slot->argument = argument;
        if (subscription)
            *subscription = slot->id;
        PCNTR_STORE(slot->events, events);
        update_wanted();
        result = PCNTR_SUCCESS;
    }
    pthread_mutex_unlock(&subscriptions_lock);
    return result;
}

int pcntr_unsubscribe(pcntr_subscription_t subscription)
{
    struct subscription *ended = NULL;
    pthread_mutex_lock(&subscriptions_lock);
    for (struct subscription *slot = subscriptions; slot < subscriptions + MOST_SUBSCRIPTIONS; slot++)
        if (slot->events && slot->id == subscription)
            ended = slot;
    if (ended) {
        __atomic_store_n(&ended->events, 0, __ATOMIC_SEQ_CST);
        update_wanted();
    }
    pthread_mutex_unlock(&subscriptions_lock);
    /* A slot is taken again only once it is idle, so finding it taken ends the wait too. */
    while (ended && !callbacks_running_here && __atomic_load_n(&ended->running, __ATOMIC_SEQ_CST) &&
           !PCNTR_LOAD(ended->events))
        sched_yield();
    return ended ? PCNTR_SUCCESS : PCNTR_EINVAL;
}

void pcntr_deliver(const pcntr_event_t *event)
{
    callbacks_running_here++;
    for (struct subscription *slot = subscriptions; slot < subscriptions + MOST_SUBSCRIPTIONS; slot++) {
        if (!(PCNTR_LOAD(slot->events) & event->kind))
            continue;
        /* `running` rises before `events` is read again, so an unsubscribe either waits for this call or prevents it.
         */
        __atomic_fetch_add(&slot->running, 1, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(&slot->events, __ATOMIC_SEQ_CST) & event->kind &&
            (slot->scope == PCNTR_EVERYTHING || slot->scope == event->handle))
            slot->callback(event, slot->argument);
        __atomic_fetch_sub(&slot->running, 1, __ATOMIC_RELEASE);
    }
    callbacks_running_here--;
}

void pcntr_publish(pcntr_event_t event)
{
    const struct pcntr_site *site = pcntr_current_site(pcntr_self);
    event.time_ns = pcntr_now();
    event.call = site && site->call ? site->call->name : "";
    pcntr_deliver(&event);
}

void pcntr_publish_wanted_epoch(unsigned kind, uintptr_t window, enum pcntr_epoch epoch, int rank)
{
    static const char *const epochs[] = {"fence", "access", "exposure", "lock", "lock_all"};
    struct pcntr_shard *shard = pcntr_shard_of(pcntr_self, window);
    if (!shard)
        return;
    struct pcntr_context *context = shard->context;
    if (epoch == PCNTR_FENCE_EPOCH) {
        bool was_open = context->in_published_fence_epoch;
        context->in_published_fence_epoch = kind == PCNTR_EVENT_EPOCH_BEGIN;
        if (kind == PCNTR_EVENT_EPOCH_END && !was_open)
            return;
    }
    char name[PCNTR_NAME_SIZE];
    pcntr_publish((pcntr_event_t){
        .kind = kind,
        .handle = window,
        .context = pcntr_name_text(context->series.name, name),
        .what = epochs[epoch],
        .peer = rank >= 0 && rank < context->group->size ? pcntr_group_pe(context->group, rank) : PCNTR_NO_PE,
    });
}

#include "core/context_state.h"

struct pcntr_context *pcntr_contexts;
struct pcntr_context *pcntr_awake_contexts;
struct pcntr_map pcntr_contexts_by_handle;
uint64_t pcntr_contexts_closed;

void pcntr_shard_employ(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    struct pcntr_shard **head = &shard->context->working[reach];
    PCNTR_STORE(shard->next_working[reach], *head);
    if (*head)
        (*head)->working_link[reach] = &shard->next_working[reach];
    shard->working_link[reach] = head;
    PCNTR_STORE(*head, shard);
    /* Only a shard that was alone can have shortcuts. */
    struct pcntr_shard *other = shard->next_working[reach];
    if (other) {
        pthread_mutex_lock(&other->lock);
        pcntr_shard_end_shortcuts(other);
        pthread_mutex_unlock(&other->lock);
    }
}

void pcntr_shard_dismiss(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    struct pcntr_shard *next = shard->next_working[reach];
    PCNTR_STORE(*shard->working_link[reach], next);
    if (next)
        next->working_link[reach] = shard->working_link[reach];
    shard->working_link[reach] = NULL;
    pcntr_shard_set_detour(shard, PCNTR_DETOUR_WAKE, true);
}

void pcntr_context_wake(struct pcntr_context *context)
{
    if (!context->asleep)
        return;
    context->idle_boundaries = 0;
    context->next_awake = pcntr_awake_contexts;
    if (context->next_awake)
        context->next_awake->awake_link = &context->next_awake;
    context->awake_link = &pcntr_awake_contexts;
    pcntr_awake_contexts = context;
    PCNTR_STORE(context->asleep, false);
}

/* An operation that another thread is counting at this instant wakes nothing. It is in the totals all the same, and is
 * booked under a later phase. */
void pcntr_context_sleep(struct pcntr_context *context)
{
    if (context->asleep)
        return;
    PCNTR_STORE(context->asleep, true);
    *context->awake_link = context->next_awake;
    if (context->next_awake)
        context->next_awake->awake_link = context->awake_link;
    PCNTR_EACH_WORKING (shard, context, PCNTR_AT_TARGET)
        pcntr_shard_set_detour(shard, PCNTR_DETOUR_WAKE, true);
}

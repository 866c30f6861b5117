#include "core/awaiting.h"

#include "base/text.h"

static struct pcntr_step_counter *counters;
static struct pcntr_text ended_keys; /* an array; only of counters that were visited, so it stays short */

void pcntr_step_counter_start(struct pcntr_step_counter *counter, uint64_t key, const uint64_t *steps)
{
    pcntr_lock();
    *counter = (struct pcntr_step_counter){.key = key, .steps = steps, .next = counters, .link = &counters};
    if (counters)
        counters->link = &counter->next;
    counters = counter;
    pcntr_unlock();
}

void pcntr_step_counter_end(struct pcntr_step_counter *counter)
{
    if (!counter->link)
        return;
    pcntr_lock();
    *counter->link = counter->next;
    if (counter->next)
        counter->next->link = counter->link;
    counter->link = NULL;
    if (counter->has_row)
        pcntr_text_bytes(&ended_keys, (const char *)&counter->key, sizeof counter->key);
    pcntr_unlock();
}

void pcntr_visit_new_steps(void (*visit)(uint64_t key, uint64_t gain, bool has_ended, void *argument), void *argument)
{
    for (size_t at = 0; at < ended_keys.size / sizeof(uint64_t); at++)
        visit(((const uint64_t *)ended_keys.data)[at], 0, true, argument);
    pcntr_text_clear(&ended_keys);
    PCNTR_EACH (counter, counters) {
        uint64_t steps = PCNTR_LOAD(*counter->steps);
        if (steps != counter->recorded || !counter->has_row)
            visit(counter->key, steps - counter->recorded, false, argument);
        counter->recorded = steps;
        counter->has_row = true;
    }
}

const struct pcntr_needs *pcntr_needs_at(const struct pcntr_site *site, const struct pcntr_needs *noted,
                                         struct pcntr_needs *room)
{
    if (PCNTR_LOAD(noted->site) == site)
        return noted;
    pcntr_needs_clear(room, site);
    if (PCNTR_LOAD(site->shortcut.list_needs))
        site->shortcut.list_needs(site, room);
    return room;
}

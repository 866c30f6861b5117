#include "core/awaiting.h"

#include "base/memory.h"
#include "base/text.h"

/* Of the counters that came and went between two visits, only so many are reported, so that churn costs little. */
enum { FIRST_CAPACITY = 8, MOST_UNVISITED_ENDINGS = 64 };

struct ending {
    uint64_t key;
    uint64_t gain;
};

struct pcntr_steps *pcntr_step_counters;

static struct pcntr_text endings; /* an array, of those since the last visit */

void pcntr_steps_enlist(struct pcntr_steps *steps, uint64_t key, enum pcntr_counted counted)
{
    pcntr_lock();
    steps->key = key;
    steps->counted = (uint8_t)counted;
    steps->next = pcntr_step_counters;
    steps->link = &pcntr_step_counters;
    if (steps->next)
        steps->next->link = &steps->next;
    pcntr_step_counters = steps;
    pcntr_unlock();
}

void pcntr_steps_end(struct pcntr_steps *steps)
{
    if (!steps->link)
        return;
    pcntr_lock();
    *steps->link = steps->next;
    if (steps->next)
        steps->next->link = steps->link;
    steps->link = NULL;
    struct ending ending = {steps->key, pcntr_ahead(steps->count, steps->recorded)};
    if (steps->has_row || (ending.gain && endings.size < MOST_UNVISITED_ENDINGS * sizeof ending))
        pcntr_text_bytes(&endings, (const char *)&ending, sizeof ending);
    pcntr_unlock();
}

void pcntr_visit_new_steps(void (*visit)(uint64_t key, uint64_t gain, bool has_ended, void *argument), void *argument)
{
    for (size_t at = 0; at < endings.size / sizeof(struct ending); at++) {
        struct ending ending = ((const struct ending *)endings.data)[at];
        if (ending.gain)
            visit(ending.key, ending.gain, false, argument);
        visit(ending.key, 0, true, argument);
    }
    pcntr_text_clear(&endings);
    PCNTR_EACH (counter, pcntr_step_counters) {
        uint64_t steps = pcntr_max(PCNTR_LOAD(counter->count), counter->recorded);
        if (steps != counter->recorded || !counter->has_row)
            visit(counter->key, steps - counter->recorded, false, argument);
        counter->recorded = steps;
        counter->has_row = true;
    }
}

/* The outgrown list is never freed, since the collector may be reading it. */
bool pcntr_needs_grow(struct pcntr_needs *needs)
{
    uint32_t capacity = needs->capacity ? 2 * needs->capacity : FIRST_CAPACITY;
    struct pcntr_need *list = capacity <= PCNTR_MOST_NEEDS ? pcntr_allocate(capacity * sizeof *list) : NULL;
    if (!list) {
        if (needs->count)
            PCNTR_STORE(needs->list[needs->count - 1].kind, PCNTR_NEEDS_UNKNOWN);
        return false;
    }
    for (uint32_t at = 0; at < needs->count; at++)
        list[at] = needs->list[at];
    PCNTR_STORE(needs->list, list);
    needs->capacity = capacity;
    return true;
}

const struct pcntr_needs *pcntr_needs_at(const struct pcntr_site *site, const struct pcntr_needs *noted,
                                         struct pcntr_needs *room)
{
    if (PCNTR_LOAD(noted->site) == site)
        return noted;
    pcntr_needs_clear(room, site);
    if (PCNTR_LOAD(site->list_needs))
        site->list_needs(site, room);
    return room;
}

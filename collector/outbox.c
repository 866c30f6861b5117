#include "collector/outbox.h"

#include "core/events.h"
#include "core/group.h"
#include "core/log.h"
#include "core/text.h"

enum { MOST_LETTERS = 16384 };

struct letter {
    uint64_t time_ns;
    uintptr_t handle;
    struct pcntr_name name;
    pcntr_layer_t layer;
    pcntr_counters_t counters;
};

/* Arrays of letters. */
static struct pcntr_text waiting, leaving;

void pcntr_outbox_add(const struct pcntr_series *series, uint64_t now)
{
    if (!pcntr_is_wanted(PCNTR_EVENT_SAMPLE))
        return;
    if (waiting.size >= MOST_LETTERS * sizeof(struct letter)) {
        pcntr_warn("slow-subscriber", "a subscriber has missed samples, which came faster than it took them; make its "
                                      "callback shorter, or PCNTR_INTERVAL longer");
        return;
    }
    struct letter letter = {.time_ns = now, .handle = series->handle, .name = series->name, .layer = series->layer};
    pcntr_sample_export(&series->latest, &letter.counters);
    pcntr_text_bytes(&waiting, (const char *)&letter, sizeof letter);
}

bool pcntr_outbox_deliver(void)
{
    if (!waiting.size)
        return false;
    pcntr_text_swap(&waiting, &leaving);
    pcntr_unlock();
    const struct letter *letters = (const struct letter *)leaving.data;
    for (size_t at = 0; at < leaving.size / sizeof *letters; at++) {
        char name[PCNTR_NAME_SIZE];
        pcntr_deliver(&(pcntr_event_t){.kind = PCNTR_EVENT_SAMPLE,
                                       .time_ns = letters[at].time_ns,
                                       .handle = letters[at].handle,
                                       .context = pcntr_name_text(letters[at].name, name),
                                       .peer = PCNTR_NO_PE,
                                       .layer = letters[at].layer,
                                       .counters = &letters[at].counters});
    }
    pcntr_lock();
    return true;
}

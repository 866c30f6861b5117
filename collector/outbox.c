#include "collector/outbox.h"

#include "base/log.h"
#include "base/text.h"
#include "core/events.h"
#include "core/group.h"

enum { MOST_SAMPLES = 16384 };

struct queued_sample {
    uint64_t time_ns;
    uintptr_t handle;
    struct pcntr_name name;
    pcntr_layer_t layer;
    pcntr_counters_t counters;
};

/* Arrays of samples. */
static struct pcntr_text waiting, leaving;

void pcntr_outbox_add(const struct pcntr_series *series, const struct pcntr_sample *sample, uint64_t now)
{
    if (!pcntr_is_wanted(PCNTR_EVENT_SAMPLE))
        return;
    if (waiting.size >= MOST_SAMPLES * sizeof(struct queued_sample)) {
        pcntr_warn("slow-subscriber", "a subscriber has missed samples, which came faster than it took them; make its "
                                      "callback shorter, or PCNTR_INTERVAL longer");
        return;
    }
    struct queued_sample queued = {
        .time_ns = now, .handle = series->handle, .name = series->name, .layer = series->layer};
    pcntr_sample_export(sample, &queued.counters);
    pcntr_text_bytes(&waiting, (const char *)&queued, sizeof queued);
}

bool pcntr_outbox_deliver(void)
{
    if (!waiting.size)
        return false;
    pcntr_text_swap(&waiting, &leaving);
    pcntr_unlock();
    const struct queued_sample *samples = (const struct queued_sample *)leaving.data;
    for (size_t at = 0; at < leaving.size / sizeof *samples; at++) {
        char name[PCNTR_NAME_SIZE];
        pcntr_deliver(&(pcntr_event_t){.kind = PCNTR_EVENT_SAMPLE,
                                       .time_ns = samples[at].time_ns,
                                       .handle = samples[at].handle,
                                       .context = pcntr_name_text(samples[at].name, name),
                                       .peer = PCNTR_NO_PE,
                                       .layer = samples[at].layer,
                                       .counters = &samples[at].counters});
    }
    pcntr_lock();
    return true;
}

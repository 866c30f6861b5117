#include "fabric/target.h"

static struct pcntr_target_part *parts;

static void read_target(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    (void)series;
    (void)take_peaks;
    sample->known = PCNTR_KNOWN_TARGET;
    PCNTR_EACH (part, parts) {
        uint64_t count = 0;
        if (part->read && !part->read(&count))
            sample->known = 0;
        sample->counters[PCNTR_TARGET] += count;
    }
}

void pcntr_target_update(struct pcntr_target_part *part)
{
    static struct pcntr_series series = {.name = {PCNTR_PE, 0}, .layer = PCNTR_LAYER_FABRIC, .read = read_target};
    if (!part->is_added) {
        part->is_added = true;
        part->next = parts;
        parts = part;
    }
    if (part->read) {
        pcntr_target_series = &series;
        pcntr_series_start(&series);
    }
    const struct pcntr_fabric_source *worst = NULL;
    const char *gap = NULL;
    PCNTR_EACH (each, parts) {
        if (each->read && (!worst || each->source.fidelity > worst->fidelity))
            worst = &each->source;
        gap = each->gap ? each->gap : gap;
    }
    const char *name = worst ? worst->name : NULL;
    if (gap)
        pcntr_provenance_show(PCNTR_KNOWN_TARGET,
                              (struct pcntr_fabric_source){name, name ? PCNTR_LOWER_BOUND : PCNTR_NOT_COUNTED, gap});
    else if (worst)
        pcntr_provenance_show(PCNTR_KNOWN_TARGET, *worst);
}

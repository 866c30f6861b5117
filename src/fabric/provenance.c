#include "fabric/provenance.h"

#include "base/log.h"

#define ALL_COUNTERS ((1U << PCNTR_COUNTERS) - 1)

static struct worst {
    const struct pcntr_fabric_source *source;
    bool is_used;
} worst[PCNTR_COUNTERS];
static bool has_sources;
static const char *why_missed;

void pcntr_provenance_show(uint64_t known_bits, struct pcntr_fabric_source source)
{
    static const char *const fidelities[] = {"exact", "as last seen", "lower bound", "unknown"};
    pcntr_set_provenance(PCNTR_LAYER_FABRIC, known_bits,
                         (struct pcntr_provenance){source.name, fidelities[source.fidelity], source.reason});
}

static void show_worst(int counter)
{
    struct pcntr_fabric_source source = *worst[counter].source;
    if (why_missed && source.name)
        source = (struct pcntr_fabric_source){source.name, PCNTR_LOWER_BOUND, why_missed};
    pcntr_provenance_show(1U << counter, source);
}

static bool is_worse(struct worst one, struct worst other)
{
    if (!other.source || one.is_used != other.is_used)
        return !other.source || one.is_used;
    if (one.source->fidelity != other.source->fidelity)
        return one.source->fidelity > other.source->fidelity;
    return (uintptr_t)one.source > (uintptr_t)other.source;
}

void pcntr_provenance_note(uint64_t known_bits, const struct pcntr_fabric_source *source, bool is_used)
{
    struct worst noted = {source, is_used};
    has_sources = true;
    for (; known_bits; known_bits &= known_bits - 1) {
        int counter = __builtin_ctzll(known_bits);
        if (is_worse(noted, worst[counter])) {
            worst[counter] = noted;
            show_worst(counter);
        }
    }
}

void pcntr_provenance_idle(const char *reason)
{
    if (!has_sources)
        pcntr_provenance_show(ALL_COUNTERS,
                              (struct pcntr_fabric_source){NULL, PCNTR_NOT_COUNTED, why_missed ? why_missed : reason});
}

static void note_missed(const char *reason)
{
    why_missed = reason;
    pcntr_provenance_idle(reason);
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        if (worst[counter].source)
            show_worst(counter);
}

void pcntr_provenance_missed(const char *reason)
{
    if (why_missed)
        return;
    pcntr_warn("fabric-missed", "%s, so the fabric layer misses some operations; the call layer has them all", reason);
    note_missed(reason);
}

void pcntr_provenance_give_up(const char *reason, const char *remedy)
{
    pcntr_warn("fabric-untapped", "%s, so the fabric layer is not recorded; %s", reason, remedy);
    pcntr_lock();
    note_missed(reason);
    pcntr_unlock();
}

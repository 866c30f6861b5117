#include "core/phase.h"

#include <string.h>

#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"
#include "core/process.h"

struct pcntr_phase pcntr_phases[PCNTR_MAX_PHASES];
uint32_t pcntr_phase_count = 1;
uint32_t pcntr_current_phase;
uint64_t pcntr_phase_since_ns;
void (*pcntr_on_phase_change)(uint64_t now);

static struct pcntr_map by_name;

uint32_t pcntr_phase_named(const char *name)
{
    uint64_t key = pcntr_hash_text(pcntr_hash(0, pcntr_current_phase), name);
    /* Where two names have one hash, the later takes the next free key. */
    for (const struct pcntr_phase *known; (known = pcntr_map_get(&by_name, key)); key++)
        if (known->parent == pcntr_current_phase && strcmp(known->name, name) == 0)
            return (uint32_t)(known - pcntr_phases);
    if (pcntr_phase_count == PCNTR_MAX_PHASES) {
        pcntr_warn("max-phases",
                   "more than %d different phases; the further ones count as the phase around them. Leave step numbers "
                   "out of phase names",
                   PCNTR_MAX_PHASES - 1);
        return 0;
    }
    char *copy = pcntr_copy_string(name);
    if (!copy || !pcntr_map_put(&by_name, key, &pcntr_phases[pcntr_phase_count])) {
        pcntr_free(copy);
        pcntr_warn_out_of_memory();
        return 0;
    }
    pcntr_phases[pcntr_phase_count] = (struct pcntr_phase){.name = copy, .parent = pcntr_current_phase};
    pcntr_metadata_changed();
    return pcntr_phase_count++;
}

#include "core/phase.h"

#include <string.h>

#include <shmemx/pcntr_collect.h>

#include "core/ledger.h"
#include "core/log.h"

struct pcntr_phase pcntr_phases[PCNTR_MAX_PHASES];
uint32_t pcntr_phase_count = 1;
uint32_t pcntr_current_phase;
uint64_t pcntr_phase_since_ns;
void (*pcntr_on_phase_change)(uint64_t now);

/* Begins that were refused. Their ends must not close the phase around them. */
static uint64_t refused_depth;

static void change_to(uint32_t phase)
{
    PCNTR_EACH (context, pcntr_contexts)
        pcntr_ledger_book(context, false);
    uint64_t now = pcntr_now();
    pcntr_phases[pcntr_current_phase].ns += now - pcntr_phase_since_ns;
    pcntr_phase_since_ns = now;
    PCNTR_STORE(pcntr_current_phase, phase);
    pcntr_disarm_sites();
    if (pcntr_on_phase_change)
        pcntr_on_phase_change(now);
}

/* 0 if there is no room for it. */
static uint32_t child_named(const char *name)
{
    struct pcntr_phase *parent = &pcntr_phases[pcntr_current_phase];
    for (uint32_t child = parent->first_child; child; child = pcntr_phases[child].next_sibling)
        if (strcmp(pcntr_phases[child].name, name) == 0)
            return child;
    if (pcntr_phase_count == PCNTR_MAX_PHASES) {
        pcntr_warn("max-phases",
                   "more than %d different phases; the further ones count as the phase around them. Leave step numbers "
                   "out of phase names",
                   PCNTR_MAX_PHASES - 1);
        return 0;
    }
    char *copy = strdup(name);
    if (!copy) {
        pcntr_warn_out_of_memory();
        return 0;
    }
    pcntr_phases[pcntr_phase_count] =
        (struct pcntr_phase){.name = copy, .parent = pcntr_current_phase, .next_sibling = parent->first_child};
    parent->first_child = pcntr_phase_count;
    pcntr_metadata_changed();
    return pcntr_phase_count++;
}

int pcntr_phase_begin(const char *name)
{
    if (!name || !*name)
        return PCNTR_EINVAL;
    if (!pcntr_is_active())
        return PCNTR_ESTATE;
    pcntr_lock();
    uint32_t phase = refused_depth ? 0 : child_named(name);
    if (phase) {
        pcntr_phases[phase].entries++;
        change_to(phase);
    } else {
        refused_depth++;
    }
    pcntr_unlock();
    return phase ? PCNTR_SUCCESS : PCNTR_ENOMEM;
}

int pcntr_phase_end(void)
{
    if (!pcntr_is_active())
        return PCNTR_ESTATE;
    int result = PCNTR_SUCCESS;
    pcntr_lock();
    if (refused_depth)
        refused_depth--;
    else if (pcntr_current_phase)
        change_to(pcntr_phases[pcntr_current_phase].parent);
    else
        result = PCNTR_ESTATE;
    pcntr_unlock();
    return result;
}

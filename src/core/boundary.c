/* What happens where a phase begins or ends. Its cost follows what the phase touched, not what exists. */
#include <shmemx/pcntr_collect.h>

#include "core/call_layer.h"
#include "core/ledger.h"
#include "core/phase.h"
#include "core/site.h"

/* A context sleeps after this many boundaries without an operation. Waking it takes the lock, so one that is used in
 * every step of a loop should stay awake. */
enum { IDLE_BOUNDARIES_BEFORE_SLEEP = 8 };

/* Begins that were refused. Their ends must not close the phase around them. */
static uint64_t refused_depth;

static void book_awake_contexts(void)
{
    for (struct pcntr_context *context = pcntr_awake_contexts; context; context = context->next_awake) {
        context->idle_boundaries = pcntr_ledger_book_phase(context) ? 0 : context->idle_boundaries + 1;
        PCNTR_EACH_WORKING (shard, context, PCNTR_AT_TARGET)
            pcntr_shard_retire(shard);
    }
}

static void let_idle_contexts_sleep(void)
{
    for (struct pcntr_context *context = pcntr_awake_contexts; context; context = context->next_awake)
        if (context->idle_boundaries >= IDLE_BOUNDARIES_BEFORE_SLEEP)
            pcntr_context_sleep(context);
}

static void change_to(uint32_t phase)
{
    book_awake_contexts();
    uint64_t now = pcntr_now();
    pcntr_phases[pcntr_current_phase].ns += now - pcntr_phase_since_ns;
    pcntr_phase_since_ns = now;
    PCNTR_STORE(pcntr_current_phase, phase);
    pcntr_disarm_sites();
    if (pcntr_on_phase_change)
        pcntr_on_phase_change(now);
    let_idle_contexts_sleep();
}

int pcntr_phase_begin(const char *name)
{
    if (!name || !*name)
        return PCNTR_EINVAL;
    if (!pcntr_is_active())
        return PCNTR_ESTATE;
    pcntr_lock();
    uint32_t phase = refused_depth ? 0 : pcntr_phase_named(name);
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

/* Times calls: how long a PE stayed out of the library, and where a loop of tests began. */
#include "core/waits.h"

#include <string.h>

#include "core/wait_log.h"

/* A loop that has spun this long is taken to have lost its core, not to be working, in a gap up to the second. */
#define SPINNING_NS (200 * PCNTR_MICROSECOND)
#define LONGEST_TIME_SLICE_NS (20 * PCNTR_MILLISECOND)

uint64_t pcntr_waits_windows;

static void note_absence(struct pcntr_thread *thread)
{
    struct pcntr_span absence = {0, thread->waits->call.from_ns, thread->waits->call.site};
    PCNTR_EACH (other, pcntr_threads) {
        if (other != thread && PCNTR_LOAD(other->current))
            return;
        const struct pcntr_wait_log *log = PCNTR_LOAD(other->waits);
        if (log)
            absence.from_ns = pcntr_max(absence.from_ns, PCNTR_LOAD(log->call.until_ns));
    }
    struct pcntr_wait_record record = {.event = PCNTR_ROW_OUTSIDE, .peer = PCNTR_NONE, .detail = PCNTR_NONE};
    if (absence.from_ns + PCNTR_NOTABLE_NS <= absence.until_ns)
        pcntr_waits_note_span(thread, &record, absence, NULL);
}

static void end_flag_loop(struct pcntr_thread *thread)
{
    struct pcntr_span *loop = &thread->waits->flag_loop;
    struct pcntr_wait_record record = {.event = PCNTR_ROW_SIGNAL, .peer = PCNTR_NONE, .detail = PCNTR_NONE};
    if (loop->until_ns >= loop->from_ns + PCNTR_NOTABLE_NS)
        pcntr_waits_note_span(thread, &record, *loop, NULL);
    loop->until_ns = 0;
}

void pcntr_waits_enter(struct pcntr_thread *thread)
{
    struct pcntr_wait_log *log = thread->waits;
    log->previous_return_ns = log->call.until_ns;
    log->follows_failed_poll = log->poll_failed;
    log->poll_failed = false;
    log->call.site = thread->current->id;
    if (PCNTR_UNLIKELY(log->flag_loop.until_ns) && strcmp(thread->current->call->kind, "test") != 0)
        end_flag_loop(thread);
    log->call.from_ns = pcntr_now();
    if (PCNTR_UNLIKELY(log->call.from_ns - log->previous_return_ns >= PCNTR_NOTABLE_NS) &&
        PCNTR_LOAD(pcntr_waits_windows))
        note_absence(thread);
}

void pcntr_waits_return(struct pcntr_thread *thread)
{
    PCNTR_STORE(thread->waits->call.until_ns, pcntr_now());
}

/* Returns whether the test goes on with a loop. */
static bool join_loop(struct pcntr_wait_log *log, bool succeeded)
{
    uint64_t gap = log->call.from_ns - log->previous_return_ns;
    bool tight = gap < PCNTR_NOTABLE_NS;
    bool descheduled = gap < LONGEST_TIME_SLICE_NS && log->previous_return_ns - log->tight_from_ns >= SPINNING_NS;
    bool joins = log->follows_failed_poll && (tight || descheduled);
    if (!joins || !tight)
        log->tight_from_ns = log->call.until_ns;
    if (!joins)
        log->loop_from_ns = log->call.from_ns;
    log->call.from_ns = log->loop_from_ns;
    log->poll_failed = !succeeded;
    return joins;
}

void pcntr_waits_polled(struct pcntr_thread *thread, bool succeeded)
{
    join_loop(thread->waits, succeeded);
}

void pcntr_waits_polled_flag(struct pcntr_thread *thread, bool succeeded)
{
    struct pcntr_wait_log *log = thread->waits;
    bool joins = join_loop(log, succeeded);
    if (joins)
        log->flag_loop = log->call;
    if (!joins || succeeded)
        end_flag_loop(thread);
}

void pcntr_waits_note(struct pcntr_thread *thread, const struct pcntr_wait_record *record)
{
    pcntr_waits_note_span(thread, record, thread->waits->call, NULL);
}

void pcntr_waits_note_entry(struct pcntr_thread *thread, const struct pcntr_wait_record *record)
{
    const struct pcntr_span *call = &thread->waits->call;
    pcntr_waits_note_span(thread, record, (struct pcntr_span){call->from_ns, 0, call->site}, NULL);
}

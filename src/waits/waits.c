/* Times calls: how long a PE stayed out of the library, and where a loop of tests began. */
#include "waits/waits.h"

#include <string.h>
#include <sys/resource.h>

#include "base/settings.h"

/* How often a spinning thread looks at its own usage, which takes two system calls. */
#define USAGE_PERIOD_NS (100 * PCNTR_MICROSECOND)

/* A longer pause between two tests is the program's work, or an interruption. */
#define TIGHT_LOOP_NS (2 * PCNTR_MICROSECOND)

/* A flush that takes longer may have asked its target, and so could be held up by it. */
#define LOCAL_FLUSH_NS PCNTR_MICROSECOND

/* Well below PCNTR_NOTABLE_NS. */
#define UNTIMED_STRETCH_NS (20 * PCNTR_MICROSECOND)

enum { LOOP_TIME_PER_INTERRUPTION = 4 };

uint64_t pcntr_waits_windows;
uint64_t pcntr_waits_messages;

static void note_absence(struct pcntr_thread *thread)
{
    struct pcntr_span absence = {0, thread->waits->call.from_ns, thread->waits->call.site};
    PCNTR_EACH_LIVE_THREAD (other) {
        if (other != thread && !(PCNTR_LOAD(other->marker) & PCNTR_HAS_LEFT))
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

static bool polls_flag(const struct pcntr_call *call)
{
    return pcntr_call_has(call, PCNTR_CALL_POLLS) && pcntr_call_has(call, PCNTR_CALL_FLAG);
}

void pcntr_waits_enter(struct pcntr_thread *thread)
{
    struct pcntr_wait_log *log = thread->waits;
    log->previous_return_ns = log->call.until_ns;
    log->follows_failed_poll = log->poll_failed;
    log->poll_failed = false;
    log->call.site = pcntr_current_site(thread)->id;
    if (PCNTR_UNLIKELY(log->flag_loop.until_ns) && !polls_flag(pcntr_current_site(thread)->call))
        end_flag_loop(thread);
    log->call.from_ns = pcntr_now();
    if (PCNTR_LIKELY(log->call.from_ns - log->previous_return_ns < PCNTR_NOTABLE_NS))
        return;
    thread->untimed_flushes = log->untimed_allowed = 0;
    if (PCNTR_LOAD(pcntr_waits_windows) || PCNTR_LOAD(pcntr_waits_messages))
        note_absence(thread);
}

bool pcntr_waits_allow_untimed(struct pcntr_thread *thread)
{
    struct pcntr_wait_log *log = thread->waits;
    if (log->call.until_ns - log->call.from_ns >= LOCAL_FLUSH_NS) {
        thread->untimed_flushes = log->untimed_allowed = 0;
        return false;
    }
    if (thread->untimed_flushes > 0)
        return true;
    uint64_t stretch_ns = log->call.until_ns - log->allowed_at_ns;
    if (stretch_ns < UNTIMED_STRETCH_NS / 2)
        log->untimed_allowed = 2 * log->untimed_allowed + 1;
    else if (stretch_ns > UNTIMED_STRETCH_NS)
        log->untimed_allowed /= 2;
    log->allowed_at_ns = log->call.until_ns;
    thread->untimed_flushes = log->untimed_allowed;
    return true;
}

void pcntr_waits_collector_woke(void)
{
    if (pcntr_settings()->waits)
        pcntr_sites_close_shortcuts();
}

void pcntr_waits_return_untimed(struct pcntr_thread *thread)
{
    struct pcntr_wait_log *log = thread->waits;
    log->call.site = pcntr_marked_site(thread->marker)->id;
    log->call.from_ns = log->call.until_ns;
    pcntr_waits_return(thread);
}

void pcntr_waits_return(struct pcntr_thread *thread)
{
    PCNTR_STORE(thread->waits->call.until_ns, pcntr_now());
}

static struct pcntr_usage usage_at(uint64_t now)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return (struct pcntr_usage){now, pcntr_clock(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw};
}

/* Whether the thread neither worked nor slept between two tests, but only lost its core. */
static bool was_descheduled(struct pcntr_wait_log *log, uint64_t gap_ns)
{
    struct pcntr_usage before = log->usage;
    if (before.time_ns <= log->loop_from_ns)
        return false;
    log->usage = usage_at(log->call.until_ns);
    uint64_t spun_ns = log->usage.time_ns - before.time_ns - gap_ns;
    return log->usage.sleeps == before.sleeps && log->usage.cpu_ns - before.cpu_ns <= spun_ns + gap_ns / 2;
}

/* Interrupts count as the thread's own CPU time, so a loop may spend a small share of its time on other things. */
static bool is_interruption(struct pcntr_wait_log *log, uint64_t gap_ns)
{
    log->interrupted_ns += gap_ns;
    return log->interrupted_ns <= (log->previous_return_ns - log->loop_from_ns) / LOOP_TIME_PER_INTERRUPTION;
}

/* Returns whether the test goes on with a loop. */
static bool join_loop(struct pcntr_wait_log *log, bool succeeded)
{
    uint64_t gap_ns = log->call.from_ns - log->previous_return_ns;
    bool joins = log->follows_failed_poll &&
                 (gap_ns < TIGHT_LOOP_NS || (gap_ns >= PCNTR_NOTABLE_NS && was_descheduled(log, gap_ns)) ||
                  is_interruption(log, gap_ns));
    if (joins && !succeeded && log->call.until_ns - pcntr_max(log->usage.time_ns, log->loop_from_ns) >= USAGE_PERIOD_NS)
        log->usage = usage_at(log->call.until_ns);
    if (!joins) {
        log->loop_from_ns = log->call.from_ns;
        log->interrupted_ns = 0;
    }
    log->call.from_ns = log->loop_from_ns + log->interrupted_ns;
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

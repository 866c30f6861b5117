#include "collector/collector.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "collector/identity.h"
#include "collector/outbox.h"
#include "collector/sampler.h"
#include "collector/writer.h"
#include "core/log.h"
#include "core/phase.h"
#include "core/process.h"
#include "core/settings.h"
#include "core/values.h"

#define LONGEST_WAIT_FOR_FIRST_WRITE (3 * PCNTR_MILLISECOND)
#define LONGEST_WAIT_FOR_WRITE (3 * PCNTR_SECOND)

enum { WAKEUPS_PER_LOAD_CHECK = 64 };

static struct pcntr_sampler *const sampler = &pcntr_sampler;
static struct pcntr_progress progress;
static pthread_t thread;
static enum { ABSENT, RUNNING, EXITED } thread_state;
static pthread_cond_t wake_up;
static pthread_cond_t written;
static uint64_t writes_requested;
static uint64_t writes_served;
static bool everything_requested;
static bool drain_requested;
static bool writer_is_stuck;

static int wait_until(pthread_cond_t *condition, uint64_t deadline)
{
    struct timespec time = pcntr_timespec(pcntr_process.start.monotonic_ns + deadline);
    return pthread_cond_timedwait(condition, &pcntr_mutex, &time);
}

/* Returns whether the user gave the thread CPUs of its own. */
static bool move_to_chosen_cpus(void)
{
    const char *list = pcntr_settings()->collector_cpus;
    if (!list)
        return false;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (pcntr_list_has(list, (uint64_t)cpu))
            CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) == 0)
        return true;
    pcntr_warn(
        "PCNTR_COLLECTOR_CPU",
        "PCNTR_COLLECTOR_CPU=\"%.100s\" has no CPU that the job may use; it takes inherit, or a list of the job's "
        "CPUs. Using inherit",
        list);
    return false;
}

/* True only if everything runnable on the host, this thread included, fits on the CPUs that it may use. */
static bool has_spare_core(void)
{
    cpu_set_t cpus;
    char load[128];
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) < 2)
        return false;
    /* The fourth field is "runnable/all". */
    pcntr_read_small_file("/proc/loadavg", load, sizeof load);
    char *slash = strchr(load, '/');
    if (!slash)
        return false;
    *slash = '\0';
    const char *runnable = strrchr(load, ' ');
    return runnable && strtol(runnable, NULL, 10) <= CPU_COUNT(&cpus);
}

struct load_meter {
    struct pcntr_load load;
    bool has_own_cpus;
    bool looked_spare;
    uint64_t wakeups;
    uint64_t cpu_ns;
};

/* Without the lock. It takes two looks in a row to believe in a spare core, since PEs sleep during init. */
static void measure_load(struct load_meter *meter, uint64_t wakeups)
{
    uint64_t cpu_ns = pcntr_clock(CLOCK_THREAD_CPUTIME_ID);
    bool looks_spare = has_spare_core();
    if (wakeups > meter->wakeups + 1)
        meter->load.cpu_ns_per_wakeup = (cpu_ns - meter->cpu_ns) / (wakeups - meter->wakeups);
    meter->load.has_spare_core = meter->has_own_cpus || (looks_spare && meter->looked_spare);
    meter->looked_spare = looks_spare;
    meter->wakeups = wakeups;
    meter->cpu_ns = cpu_ns;
}

static bool load_check_is_due(const struct load_meter *meter, uint64_t wakeups, uint64_t now, uint64_t checked_ns)
{
    if (pcntr_settings()->interval_ns)
        return false;
    bool second_look = wakeups == 1 && meter->wakeups == 0;
    bool slow = now - checked_ns > 2 * PCNTR_WRITE_PERIOD && wakeups > meter->wakeups + 1;
    return second_look || slow || wakeups - meter->wakeups >= WAKEUPS_PER_LOAD_CHECK;
}

static void write_run(uint64_t earlier_cpu_ns)
{
    uint64_t serving = writes_requested;
    bool everything = everything_requested;
    everything_requested = false;
    struct pcntr_progress snapshot = progress;
    snapshot.cpu_ns = earlier_cpu_ns + pcntr_clock(CLOCK_THREAD_CPUTIME_ID);
    progress.cpu_ns = snapshot.cpu_ns;
    pcntr_write_run(&snapshot, pcntr_now(), everything);
    /* Subscribers have the last sample when stop returns. */
    pcntr_outbox_deliver();
    PCNTR_STORE(writes_served, serving);
    writer_is_stuck = false;
    pthread_cond_broadcast(&written);
}

static bool buffer_is_full(void)
{
    return sampler->buffered_rows >= pcntr_settings()->buffer_rows;
}

static uint64_t interval_at(const struct load_meter *meter, uint64_t now)
{
    uint64_t given = pcntr_settings()->interval_ns;
    return given ? given : pcntr_auto_interval(meter->load, now);
}

static uint64_t deadline_after(uint64_t time, uint64_t period)
{
    return pcntr_next_deadline(time, period, pcntr_process.start.realtime_ns);
}

static void *collect(void *unused)
{
    (void)unused;
    prctl(PR_SET_NAME, "pcntr");
    /* The default slack of 50 us would be half of the finest interval. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    struct load_meter meter = {.has_own_cpus = move_to_chosen_cpus()};
    measure_load(&meter, 0);

    pcntr_lock();
    uint64_t earlier_cpu_ns = progress.cpu_ns;
    uint64_t wakeups = 0;
    uint64_t checked_ns = pcntr_now();
    progress.interval_ns = interval_at(&meter, checked_ns);
    uint64_t next_tick = deadline_after(checked_ns + progress.interval_ns / 2, progress.interval_ns);
    uint64_t next_write = 0;
    while (sampler->on || writes_served != writes_requested) {
        uint64_t now = pcntr_now();
        if (sampler->on && now >= next_tick) {
            pcntr_sampler_tick(now);
            if (load_check_is_due(&meter, ++wakeups, now, checked_ns)) {
                pcntr_unlock();
                measure_load(&meter, wakeups);
                pcntr_lock();
                checked_ns = now;
            }
            progress.interval_ns = interval_at(&meter, now);
            next_tick = deadline_after(now, progress.interval_ns);
        }
        bool delivered = pcntr_outbox_deliver();
        bool drains = __atomic_exchange_n(&drain_requested, false, __ATOMIC_RELAXED);
        if (drains || writes_served != writes_requested || buffer_is_full() || now >= next_write ||
            now >= pcntr_sampler_heartbeat_time()) {
            next_write = deadline_after(now, PCNTR_WRITE_PERIOD);
            write_run(earlier_cpu_ns);
            /* A longer interval would save none of this, so it is kept out of the load. */
            if (drains)
                meter.cpu_ns += earlier_cpu_ns + pcntr_clock(CLOCK_THREAD_CPUTIME_ID) - progress.cpu_ns;
        } else if (!delivered) {
            /* A pause costs no wake-ups but those that keep the files fresh; resuming signals the thread. */
            uint64_t deadline = pcntr_min(next_write, pcntr_sampler_heartbeat_time());
            wait_until(&wake_up, sampler->paused ? deadline : pcntr_min(deadline, next_tick));
        }
    }
    thread_state = EXITED;
    pcntr_unlock();
    return NULL;
}

static void mark_boundary(uint64_t now)
{
    pcntr_sampler_mark_boundary(now);
    if (buffer_is_full())
        pthread_cond_signal(&wake_up);
}

/* Without the lock the signal can be missed, and the next wake-up sees the request. */
static void request_drain(void)
{
    PCNTR_STORE(drain_requested, true);
    pthread_cond_signal(&wake_up);
}

void pcntr_collector_pause(bool paused)
{
    bool resumes = sampler->on && sampler->paused && !paused;
    pcntr_sampler_pause(paused, pcntr_now());
    if (resumes)
        pthread_cond_signal(&wake_up);
}

static void make_conditions(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&wake_up, &attributes);
    pthread_cond_init(&written, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void reap_thread(void)
{
    if (thread_state == EXITED) {
        pthread_join(thread, NULL);
        thread_state = ABSENT;
    }
}

static bool make_thread(void)
{
    /* A new thread inherits the mask, so the program's signals never go to it. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread, NULL, collect, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        pcntr_warn("thread",
                   "cannot start the collector thread (%s), so the run is not recorded; raise the limit on "
                   "threads or memory",
                   pcntr_errno_text(error));
    else
        thread_state = RUNNING;
    return !error;
}

/* Making the directory is the collector's longest job. It gets the core now, and not during the program's first calls,
 * where holding one PE back can expose a race. A thread that slept here could wake on another PE's core. */
static void yield_to_first_write(void)
{
    uint64_t request = ++writes_requested;
    uint64_t deadline = pcntr_now() + LONGEST_WAIT_FOR_FIRST_WRITE;
    pthread_cond_signal(&wake_up);
    pcntr_unlock();
    while (PCNTR_LOAD(writes_served) < request && pcntr_now() < deadline)
        sched_yield();
    pcntr_lock();
}

bool pcntr_collector_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_conditions);
    reap_thread();
    if (thread_state == ABSENT && !make_thread())
        return false;
    pcntr_collector_carry_on();
    pcntr_sampler_start(pcntr_now());
    pcntr_on_phase_change = mark_boundary;
    PCNTR_STORE(pcntr_on_drain_wanted, request_drain);
    yield_to_first_write();
    return true;
}

void pcntr_collector_carry_on(void)
{
    sampler->ended_ns = 0;
    progress.finished = false;
    progress.ended_by = NULL;
    pcntr_metadata_changed();
}

static void write_and_wait(const char *ended_by, bool finished)
{
    /* The end of finalize usually has nothing to add to its start. */
    everything_requested = everything_requested || !progress.ended_by;
    if (!progress.ended_by) {
        progress.ended_by = ended_by;
        progress.finished = finished;
    }
    uint64_t request = ++writes_requested;
    pthread_cond_signal(&wake_up);
    uint64_t deadline = pcntr_now() + LONGEST_WAIT_FOR_WRITE;
    while (writes_served < request && !writer_is_stuck)
        if (wait_until(&written, deadline) == ETIMEDOUT)
            writer_is_stuck = writes_served < request;
    if (writer_is_stuck)
        pcntr_warn("stalled-output",
                   "writing to %.400s has not finished after %d s, so the job goes on without it and part of the run "
                   "may be lost; set PCNTR_OUTPUT to another file system",
                   pcntr_identity.output, (int)(LONGEST_WAIT_FOR_WRITE / PCNTR_SECOND));
}

void pcntr_collector_checkpoint(const char *ended_by, bool finished)
{
    pcntr_sampler_wind_down(pcntr_now());
    write_and_wait(ended_by, finished);
}

void pcntr_collector_stop(const char *ended_by, bool finished)
{
    pcntr_on_phase_change = NULL;
    pcntr_sampler_stop(pcntr_now());
    write_and_wait(ended_by, finished);
    reap_thread();
}

#include "collector/collector.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io_thread.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/values.h"
#include "collector/closeups.h"
#include "collector/code/code.h"
#include "collector/cpus.h"
#include "collector/identity.h"
#include "collector/outbox.h"
#include "collector/sampler.h"
#include "collector/spare_core.h"
#include "collector/standstill.h"
#include "collector/writer.h"
#include "core/phase.h"
#include "core/process.h"

#define LONGEST_WAIT_FOR_FIRST_WRITE (3 * PCNTR_MILLISECOND)
#define LONGEST_BUSY_WRITE (20 * PCNTR_MILLISECOND)
#define LONGEST_WAIT_FOR_WRITE (3 * PCNTR_SECOND)

/* The program's callbacks run in the collector, and get the stack that a thread usually has. */
enum { STACK_BYTES = 8 * 1024 * 1024 };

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

/* The file thread makes one write at a time, while sampling goes on. */
static struct {
    enum { NONE, UNDER_WAY, DONE } state;
    uint64_t began_ns;
    uint64_t serving;
    bool sets_pace; /* a longer interval would make it cheaper */
    uint64_t cpu_ns_before;
} present_write;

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

/* From Linux 6.6, a thread that wakes on a busy core often waits out the other's time slice, some milliseconds, and the
 * PEs are then sampled at different instants. From 6.12 it can ask for a shorter slice, and so goes first. */
static void ask_for_prompt_wakeups(void *unused)
{
    (void)unused;
    /* The default slack of 50 us would be half of the finest interval. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER)
        return;
    attributes.slice_ns = PCNTR_FINEST_INTERVAL;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* The file thread can be older than the runtime's choice of CPUs. */
static void give_own_cpus_to(const struct pcntr_io_thread *other)
{
    cpu_set_t cpus;
    if (other->process && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        pthread_setaffinity_np(other->thread, sizeof cpus, &cpus);
}

static uint64_t sampling_cpu_ns(void)
{
    return pcntr_clock(CLOCK_THREAD_CPUTIME_ID) + pcntr_io_thread_cpu_ns(&pcntr_proc_thread);
}

static uint64_t all_cpu_ns(void)
{
    return sampling_cpu_ns() + pcntr_io_thread_cpu_ns(&pcntr_file_thread) + pcntr_io_thread_cpu_ns(&pcntr_code_thread);
}

struct load_meter {
    struct pcntr_load load;
    bool has_own_cpus;
    bool looked_spare;
    uint64_t wakeups;
    uint64_t cpu_ns;
    uint64_t writing_cpu_ns; /* of the writes that set the pace */
};

/* Without the lock. A core counts as spare only if it is so twice in a row, since PEs sleep during init. */
static void measure_load(struct load_meter *meter, uint64_t wakeups)
{
    uint64_t cpu_ns = sampling_cpu_ns() + meter->writing_cpu_ns;
    bool looks_spare = pcntr_has_spare_core();
    if (meter->wakeups && wakeups > meter->wakeups + 1)
        meter->load.cpu_ns_per_wakeup = (cpu_ns - meter->cpu_ns) / (wakeups - meter->wakeups);
    meter->load.has_spare_core = meter->has_own_cpus || (looks_spare && meter->looked_spare);
    meter->looked_spare = looks_spare;
    meter->wakeups = wakeups;
    meter->cpu_ns = cpu_ns;
}

static bool load_check_is_due(const struct load_meter *meter, uint64_t wakeups, uint64_t now, uint64_t checked_ns)
{
    /* The file thread would count as load, unless it is waiting for the file system by now. */
    bool is_writing = present_write.state == UNDER_WAY && now < present_write.began_ns + LONGEST_BUSY_WRITE;
    if (pcntr_settings()->interval_ns || is_writing)
        return false;
    bool second_look = meter->wakeups == 0;
    bool slow = now - checked_ns > 2 * PCNTR_WRITE_PERIOD && wakeups > meter->wakeups + 1;
    return second_look || slow || wakeups - meter->wakeups >= WAKEUPS_PER_LOAD_CHECK;
}

/* In the file thread. */
static void write_files(void *unused)
{
    (void)unused;
    pcntr_write_files();
    pcntr_lock();
    present_write.state = DONE;
    pcntr_unlock();
    pthread_cond_signal(&wake_up);
}

static void begin_write(uint64_t earlier_cpu_ns)
{
    pcntr_standstill_prepare();
    pcntr_cpus_read(progress.ended_by);
    /* Making the directory, and writing wait records, cost the same at any interval. */
    bool drains = __atomic_exchange_n(&drain_requested, false, __ATOMIC_RELAXED);
    present_write.sets_pace = !drains && writes_served == writes_requested;
    present_write.state = UNDER_WAY;
    present_write.serving = writes_requested;
    present_write.cpu_ns_before = pcntr_io_thread_cpu_ns(&pcntr_file_thread);
    progress.cpu_ns = earlier_cpu_ns + all_cpu_ns();
    present_write.began_ns = pcntr_now();
    pcntr_begin_write(&progress, present_write.began_ns, everything_requested);
    everything_requested = false;
    pcntr_io_thread_hand(&pcntr_file_thread, write_files, NULL);
}

static void end_write(struct load_meter *meter)
{
    if (present_write.sets_pace)
        meter->writing_cpu_ns += pcntr_io_thread_cpu_ns(&pcntr_file_thread) - present_write.cpu_ns_before;
    pcntr_end_write();
    /* Before the waiting caller is released, so that subscribers have the last sample when pcntr_stop_collect returns.
     */
    pcntr_outbox_deliver();
    present_write.state = NONE;
    PCNTR_STORE(writes_served, present_write.serving);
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

static void *collect(void *unused)
{
    (void)unused;
    prctl(PR_SET_NAME, "pcntr");
    ask_for_prompt_wakeups(NULL);
    pcntr_cpus_note_collector();
    struct load_meter meter = {.has_own_cpus = move_to_chosen_cpus()};
    give_own_cpus_to(&pcntr_file_thread);
    give_own_cpus_to(&pcntr_proc_thread);
    give_own_cpus_to(&pcntr_code_thread);
    pcntr_io_thread_run(&pcntr_proc_thread, ask_for_prompt_wakeups, NULL);
    pcntr_io_thread_run(&pcntr_code_thread, ask_for_prompt_wakeups, NULL);
    measure_load(&meter, 0);

    pcntr_lock();
    uint64_t earlier_cpu_ns = progress.cpu_ns - all_cpu_ns();
    uint64_t wakeups = 0;
    uint64_t checked_ns = pcntr_now();
    progress.interval_ns = interval_at(&meter, checked_ns);
    uint64_t next_tick = pcntr_sampler_plan(checked_ns, progress.interval_ns);
    uint64_t next_write = 0;
    while (sampler->on || writes_served != writes_requested) {
        uint64_t now = pcntr_now();
        if (sampler->on && now >= next_tick) {
            pcntr_sampler_tick(next_tick, now);
            if (load_check_is_due(&meter, ++wakeups, now, checked_ns)) {
                pcntr_unlock();
                measure_load(&meter, wakeups);
                pcntr_lock();
                checked_ns = now;
            }
            /* Only now, or the code thread would count as load. */
            pcntr_code_hand_over();
            pcntr_cpus_keep_up(now);
            progress.interval_ns = interval_at(&meter, now);
            next_tick = pcntr_sampler_plan(now, progress.interval_ns);
        }
        bool delivered = pcntr_outbox_deliver();
        uint64_t write_ns = pcntr_min(next_write, pcntr_sampler_heartbeat_time());
        bool is_due = PCNTR_LOAD(drain_requested) || writes_served != writes_requested || buffer_is_full();
        if (present_write.state == DONE) {
            end_write(&meter);
        } else if (present_write.state == NONE && (is_due || now >= write_ns)) {
            next_write = pcntr_next_deadline(now, PCNTR_WRITE_PERIOD, pcntr_process.start.realtime_ns);
            begin_write(earlier_cpu_ns);
        } else if (!delivered) {
            /* While sampling is paused, the thread wakes only to write. Resuming signals it, as does a write's end. */
            uint64_t deadline = present_write.state == NONE ? write_ns : now + PCNTR_WRITE_PERIOD;
            deadline = pcntr_min(deadline, pcntr_closeups_look(&wake_up));
            wait_until(&wake_up, sampler->on && !sampler->paused ? pcntr_min(deadline, next_tick) : deadline);
        }
    }
    thread_state = EXITED;
    pcntr_unlock();
    return NULL;
}

static void mark_boundary(uint64_t now)
{
    pcntr_sampler_mark_boundary(now);
    if (buffer_is_full() && present_write.state == NONE)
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
        pcntr_code_stop();
        pcntr_io_thread_end(&pcntr_proc_thread);
        pcntr_io_thread_end(&pcntr_file_thread);
        thread_state = ABSENT;
    }
}

static bool make_thread(void)
{
    int error = pcntr_io_thread_start(&pcntr_file_thread, NULL);
    error = error ? error : pcntr_io_thread_start(&pcntr_proc_thread, NULL);
    if (!error)
        pcntr_code_start();
    error = error ? error : pcntr_create_thread(&thread, STACK_BYTES, collect, NULL);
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
 * where holding one PE back can expose a race. The caller yields rather than sleeps, since it could wake on another
 * PE's core. */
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
    pcntr_finalize_edge = (struct pcntr_edge){0};
    pcntr_metadata_changed();
}

static void write_and_wait(const char *ended_by, bool finished)
{
    /* Finalize comes here on entry and on return. The second time, only what has changed is written. */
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
                   pcntr_identity.destination.output, (int)(LONGEST_WAIT_FOR_WRITE / PCNTR_SECOND));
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

#include "collector/lifecycle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <shmemx/pcntr_collect.h>

#include "base/io_thread.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/symbols.h"
#include "collector/code/code.h"
#include "collector/collector.h"
#include "collector/identity.h"
#include "collector/init_watch.h"
#include "collector/modules.h"
#include "collector/output/output.h"
#include "collector/sampler.h"
#include "collector/spawned.h"
#include "core/extension.h"
#include "core/trips.h"
#include "waits/wait_log.h"

static bool has_begun;
static bool finalize_is_implicit;
static bool stands_down;

static bool is_first_pe(const char *id)
{
    (void)id;
    return pcntr_process.pe == 0;
}

static void announce_warnings(void)
{
    pcntr_claim_warnings(is_first_pe);
    pcntr_print_warnings();
}

static bool is_preloaded(void)
{
    const char *preload = getenv("LD_PRELOAD");
    return preload && strstr(preload, "libpcntr-");
}

/* The child has no collector thread and shares the parent's files, so pcntr leaves it alone. */
static void step_aside_in_child(void)
{
    pcntr_modules_release();
    pcntr_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pcntr_process.active = false;
    stands_down = true;
    pcntr_mute();
}

void pcntr_stand_down(void)
{
    stands_down = true;
}

/* Returns whether this is the init that the run will begin with. */
static bool time_first_init(const char *api, const char *call)
{
    pcntr_lock();
    bool is_first = !has_begun && !pcntr_init_edge.call;
    if (is_first) {
        pcntr_init_edge = (struct pcntr_edge){call, pcntr_clock(CLOCK_MONOTONIC), 0};
        if (is_preloaded())
            pcntr_init_watch_start(api, pcntr_init_edge);
    }
    pcntr_unlock();
    return is_first;
}

struct pcntr_init pcntr_begin_init(const struct pcntr_runtime *runtime, const char *call)
{
#ifndef PIC
    /* A program that has pcntr linked in statically can have it preloaded as well. */
    void (*stand_down)(void) = (void (*)(void))dlsym(RTLD_NEXT, "pcntr_stand_down");
    if (stand_down)
        stand_down();
#endif
    bool nested = pcntr_is_nested();
    bool is_watched = call && !nested && !stands_down && pcntr_settings()->enable;
    return (struct pcntr_init){nested, is_watched && time_first_init(runtime->api, call), pcntr_mute()};
}

void pcntr_end_init(struct pcntr_init init)
{
    if (init.is_first) {
        pcntr_lock();
        bool is_collected = pcntr_sampler.on;
        if (!has_begun)
            pcntr_init_edge.call = NULL;
        pcntr_unlock();
        if (!is_collected)
            pcntr_init_watch_withdraw();
    }
    pcntr_unmute(init.saved);
}

bool pcntr_is_starting_or_active(void)
{
    return !stands_down && (pcntr_is_active() || pcntr_is_nested()) && pcntr_settings()->enable;
}

static void begin(int pe, int pes)
{
    has_begun = true;
    pcntr_process.pe = pe;
    pcntr_process.pes = pes;
    pcntr_process.automatic = is_preloaded();
    pcntr_process.start = pcntr_anchor_now();
    pcntr_init_edge.returned_ns = pcntr_process.start.monotonic_ns;
    pcntr_init_watch_stop();
    pcntr_note_memory_at_start();
    pcntr_identify(&pcntr_identity, pe, pes);
    pcntr_waits_start();
    if (!pcntr_launched_on_one_host(pes))
        pcntr_trips_start();
    pcntr_code_begin();
    pthread_atfork(pcntr_memory_hold, pcntr_memory_release, pcntr_memory_release);
    pthread_atfork(pcntr_modules_hold, pcntr_modules_release, step_aside_in_child);
    if (pe == 0 && pcntr_settings()->help)
        pcntr_settings_print_help();
    /* Every PE has the same settings, so only the first prints what is wrong with them. */
    announce_warnings();
}

static void add_runtime(struct pcntr_runtime *runtime)
{
    struct pcntr_runtime **link = &pcntr_process.runtimes;
    while (*link && *link != runtime)
        link = &(*link)->next;
    *link = runtime;
    runtime->running = !runtime->is_guest;
    pcntr_metadata_changed();
}

bool pcntr_runtime_started(struct pcntr_runtime *runtime, int pe, int pes)
{
    if (stands_down || !pcntr_settings()->enable)
        return false;
    pcntr_lock();
    if (!has_begun)
        begin(pe, pes);
    add_runtime(runtime);
    PCNTR_STORE(pcntr_process.active, true);
    PCNTR_EACH_EXTENSION (extension)
        if (extension->runtime_started)
            extension->runtime_started(runtime);
    if (pcntr_sampler.on)
        pcntr_collector_carry_on();
    else if (pcntr_process.automatic)
        pcntr_collector_start();
    pcntr_unlock();
    return true;
}

static bool another_runs(const struct pcntr_runtime *runtime)
{
    PCNTR_EACH (other, pcntr_process.runtimes)
        if (other != runtime && other->running && !(other->has_ended && other->has_ended()))
            return true;
    return false;
}

/* Lock held on entry, and released. */
static void end(const char *ended_by, bool finished)
{
    if (pcntr_sampler.on)
        pcntr_collector_stop(ended_by, finished);
    PCNTR_STORE(pcntr_process.active, false);
    pcntr_disarm_sites();
    pcntr_unlock();
    /* The warnings that came after the collector's last write. */
    announce_warnings();
}

void pcntr_runtime_stopping(struct pcntr_runtime *runtime, const char *call)
{
    if (!pcntr_is_active())
        return;
    pcntr_lock();
    if (pcntr_sampler.on && !another_runs(runtime)) {
        pcntr_finalize_edge = (struct pcntr_edge){call, pcntr_clock(CLOCK_MONOTONIC), 0};
        pcntr_metadata_changed();
        pcntr_sampler_note_movement(pcntr_now());
        pcntr_collector_checkpoint("finalize", true);
        /* That write was pcntr's time. */
        pcntr_finalize_edge.began_ns = pcntr_clock(CLOCK_MONOTONIC);
    }
    pcntr_unlock();
}

static void note_return_of_finalize(void)
{
    pcntr_finalize_edge.returned_ns = pcntr_clock(CLOCK_MONOTONIC);
    pcntr_metadata_changed();
}

void pcntr_runtime_stays(void)
{
    pcntr_lock();
    note_return_of_finalize();
    pcntr_unlock();
}

void pcntr_runtime_stopped(struct pcntr_runtime *runtime)
{
    if (!pcntr_is_active())
        return;
    pcntr_lock();
    runtime->running = false;
    note_return_of_finalize();
    if (another_runs(runtime))
        pcntr_unlock();
    else
        end("finalize", true);
}

/* A signal handler that ends the job may have interrupted this very thread while it held the lock. */
static bool lock_to_end(void)
{
    struct timespec deadline = pcntr_timespec(pcntr_clock(CLOCK_REALTIME) + PCNTR_SECOND);
    return pcntr_is_active() && pthread_mutex_timedlock(&pcntr_mutex, &deadline) == 0;
}

void pcntr_runtime_aborting(void)
{
    if (lock_to_end())
        end("abort", false);
}

/* Runs after the program's exit handlers, which may be what calls finalize. */
__attribute__((destructor)) static void end_at_exit(void)
{
    if (lock_to_end())
        end(finalize_is_implicit ? "finalize" : "exit", finalize_is_implicit);
}

void pcntr_finalize_is_implicit(void)
{
    finalize_is_implicit = true;
}

void pcntr_runtime_spawned(void)
{
    if (pcntr_is_active())
        pcntr_note_spawn();
}

static void explain_no_data(void *reason)
{
    pcntr_directory_explain_no_data(pcntr_identity.destination.output, reason);
}

void pcntr_runtime_is_foreign(const char *api, const char *built_for, const char *compiler_variable)
{
    if (stands_down || !pcntr_settings()->enable || !pcntr_launched_first())
        return;
    char reason[400];
    snprintf(reason, sizeof reason,
             "this pcntr was built for %s, and the program uses another %s library, whose calls are not counted; "
             "install pcntr with %s set to the compiler that built the program",
             built_for, api, compiler_variable);
    pcntr_warn(compiler_variable, "%s", reason);
    announce_warnings();
    if (!has_begun && is_preloaded()) {
        pcntr_init_watch_withdraw();
        pcntr_identify(&pcntr_identity, 0, 0);
        pcntr_io_thread_start(&pcntr_file_thread, NULL);
        pcntr_io_thread_run(&pcntr_file_thread, explain_no_data, reason);
        pcntr_io_thread_end(&pcntr_file_thread);
    }
}

void pcntr_control(int level)
{
    if (!pcntr_is_active() || level < 0)
        return;
    pcntr_lock();
    pcntr_collector_pause(level == 0);
    pcntr_unlock();
}

int pcntr_start_collect(void)
{
    if (!pcntr_is_active())
        return PCNTR_ESTATE;
    int result = PCNTR_SUCCESS;
    pcntr_lock();
    if (pcntr_sampler.on)
        result = pcntr_process.automatic ? PCNTR_SUCCESS : PCNTR_ESTATE;
    else if (!pcntr_collector_start())
        result = PCNTR_ENOMEM;
    pcntr_unlock();
    return result;
}

int pcntr_stop_collect(void)
{
    if (!pcntr_is_active())
        return PCNTR_ESTATE;
    pcntr_lock();
    int result = pcntr_sampler.on ? PCNTR_SUCCESS : PCNTR_ESTATE;
    if (pcntr_sampler.on && !pcntr_process.automatic)
        pcntr_collector_stop("stop_collect", true);
    pcntr_unlock();
    return result;
}

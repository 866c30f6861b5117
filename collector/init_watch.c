#include "collector/init_watch.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/io_thread.h"
#include "collector/identity.h"
#include "collector/output/output.h"
#include "core/process.h"

/* The launcher's idea of the PE, which the runtime may not share. So it has a file of its own, and takes no PE's. */
static struct pcntr_identity launched;
static const char *watched_api;
static struct pcntr_edge watched;
static bool is_watching;
static sem_t returned;
static struct pcntr_document note;

/* Returns whether there is a place for it. */
static bool write_note(void)
{
    if (!note.values.size && !pcntr_output_open_in_init(pcntr_find_destination(&launched)))
        return false;
    pcntr_text_clear(&note.values);
    pcntr_describe_init(&note, &launched, watched_api, &watched);
    pcntr_output_write_init_note(&note);
    return true;
}

static bool returns_within(uint64_t ns)
{
    uint64_t left_ns = pcntr_ahead(watched.began_ns + ns, pcntr_clock(CLOCK_MONOTONIC));
    struct timespec deadline = pcntr_timespec(pcntr_clock(CLOCK_REALTIME) + left_ns);
    return TEMP_FAILURE_RETRY(sem_timedwait(&returned, &deadline)) == 0;
}

static void watch(void *unused)
{
    (void)unused;
    for (uint64_t ns = PCNTR_SECOND; !returns_within(ns) && write_note();)
        ns *= 2;
}

void pcntr_init_watch_start(const char *api, struct pcntr_edge init)
{
    /* The environment is read here, since the runtime's init changes it. */
    if (watched_api || !pcntr_identify_by_launcher(&launched))
        return;
    watched_api = api;
    watched = init;
    sem_init(&returned, 0, 0);
    PCNTR_STORE(is_watching, pcntr_io_thread_start(&pcntr_file_thread, watch) == 0);
}

void pcntr_init_watch_stop(void)
{
    if (PCNTR_LOAD(is_watching))
        sem_post(&returned);
}

static void remove_note(void *unused)
{
    (void)unused;
    pcntr_output_remove_init_note();
}

void pcntr_init_watch_withdraw(void)
{
    pcntr_init_watch_stop();
    if (!__atomic_exchange_n(&is_watching, false, __ATOMIC_ACQ_REL))
        return;
    pcntr_io_thread_run(&pcntr_file_thread, remove_note, NULL);
    pcntr_io_thread_end(&pcntr_file_thread);
}

#include "collector/init_watch.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file_thread.h"
#include "collector/identity.h"
#include "collector/output/output.h"
#include "core/process.h"

/* The launcher's idea of the PE, which the runtime may not share. So it has a file of its own, and takes no PE's. */
static struct pcntr_identity launched;
static const char *watched_api;
static struct pcntr_edge watched;
static pid_t watched_process; /* 0 if there is no thread; a forked child has none either */
static pthread_t thread;
static sem_t returned;
static struct pcntr_document note;

static void write_note(void *may_go_on)
{
    if (!note.values.size && !pcntr_output_open_in_init(pcntr_find_destination(&launched))) {
        *(bool *)may_go_on = false;
        return;
    }
    pcntr_text_clear(&note.values);
    pcntr_describe_init(&note, &launched, watched_api, &watched);
    pcntr_output_write_init_note(&note);
}

static bool returns_within(uint64_t ns)
{
    uint64_t left_ns = pcntr_ahead(watched.began_ns + ns, pcntr_clock(CLOCK_MONOTONIC));
    struct timespec deadline = pcntr_timespec(pcntr_clock(CLOCK_REALTIME) + left_ns);
    return TEMP_FAILURE_RETRY(sem_timedwait(&returned, &deadline)) == 0;
}

static void *watch(void *unused)
{
    prctl(PR_SET_NAME, "pcntr-init");
    bool may_go_on = true;
    for (uint64_t ns = PCNTR_SECOND; may_go_on && !returns_within(ns); ns *= 2) {
        pcntr_in_file_thread(write_note, &may_go_on);
        /* The collector's file thread must start from the collector, to get its CPUs. */
        pcntr_end_file_thread();
    }
    return unused;
}

void pcntr_init_watch_start(const char *api, struct pcntr_edge init)
{
    /* The environment is read here, since the runtime's init changes it. */
    if (watched_api || !pcntr_identify_by_launcher(&launched))
        return;
    watched_api = api;
    watched = init;
    sem_init(&returned, 0, 0);
    if (pcntr_create_thread(&thread, watch) == 0)
        PCNTR_STORE(watched_process, getpid());
}

void pcntr_init_watch_stop(void)
{
    if (PCNTR_LOAD(watched_process))
        sem_post(&returned);
}

bool pcntr_init_watch_join(void)
{
    bool has_thread = __atomic_exchange_n(&watched_process, 0, __ATOMIC_ACQ_REL) == getpid();
    return has_thread && pthread_join(thread, NULL) == 0 && note.values.size;
}

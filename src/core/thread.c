#include "core/thread.h"

#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "core/waits.h"

struct pcntr_thread *pcntr_threads;

static struct pcntr_thread stand_in = {
    .current = &pcntr_no_site,
    .site_cache = {[0 ... UINT8_MAX + PCNTR_MAX_CALLS - 1] = &pcntr_no_site},
};

PCNTR_THREAD_LOCAL struct pcntr_thread *pcntr_self = &stand_in;
static PCNTR_THREAD_LOCAL int mutes;

static pthread_key_t exit_key;
static bool has_exit_key;

static void detach(void *state)
{
    struct pcntr_thread *thread = state;
    pcntr_self = &stand_in;
    pcntr_leave(thread);
    PCNTR_STORE(thread->gone, true);
}

/* Lock held. Reusing the state of threads that exited keeps memory flat in programs that start many. */
static struct pcntr_thread *find_place(void)
{
    PCNTR_EACH (thread, pcntr_threads) {
        if (PCNTR_LOAD(thread->gone)) {
            PCNTR_STORE(thread->gone, false);
            return thread;
        }
    }
    struct pcntr_thread *thread = malloc(sizeof *thread);
    if (!thread) {
        pcntr_warn_out_of_memory();
        return NULL;
    }
    memcpy(thread, &stand_in, sizeof *thread);
    thread->current = NULL;
    thread->waits = pcntr_waits_attach();
    thread->id = pcntr_threads ? pcntr_threads->id + 1 : 0;
    thread->random = pcntr_hash(thread->id, (uint64_t)pcntr_process.pe);
    thread->next = pcntr_threads;
    PCNTR_STORE(pcntr_threads, thread);
    return thread;
}

static struct pcntr_thread *attach(void)
{
    pcntr_lock();
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, detach) == 0;
    struct pcntr_thread *thread = find_place();
    if (thread) {
        pcntr_self = thread;
        if (has_exit_key)
            pthread_setspecific(exit_key, thread);
    }
    pcntr_unlock();
    return thread;
}

bool pcntr_is_nested(void)
{
    return pcntr_self == &stand_in ? mutes > 0 : pcntr_self->current != NULL;
}

struct pcntr_thread *pcntr_enter(const struct pcntr_call *call, uintptr_t address)
{
    if (pcntr_is_nested() || !pcntr_is_active())
        return NULL;
    struct pcntr_thread *thread = pcntr_self == &stand_in ? attach() : pcntr_self;
    struct pcntr_site *site = thread ? pcntr_site_find(thread, call, address) : NULL;
    if (!site)
        return NULL;
    if (!call->transfers)
        pcntr_site_count_call(site);
    PCNTR_STORE(thread->current, site);
    return thread;
}

struct pcntr_thread *pcntr_mute(void)
{
    struct pcntr_thread *saved = pcntr_self;
    pcntr_self = &stand_in;
    mutes++;
    return saved;
}

void pcntr_unmute(struct pcntr_thread *saved)
{
    mutes--;
    pcntr_self = saved;
}

#include "core/thread.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "core/extension.h"
#include "core/python.h"

struct pcntr_thread *pcntr_threads;
struct pcntr_thread *pcntr_live_threads;
bool pcntr_calls_have_subscribers;

static struct pcntr_thread stand_in = {
    .marker = (uintptr_t)&pcntr_no_site,
    .site_cache = {[0 ... PCNTR_SITE_CELLS - 1] = &pcntr_no_site},
};

PCNTR_THREAD_LOCAL struct pcntr_thread *pcntr_self = &stand_in;
static PCNTR_THREAD_LOCAL int mutes;

static struct pcntr_thread *gone_threads;
static pthread_key_t exit_key;
static bool has_exit_key;

static void detach(void *state)
{
    struct pcntr_thread *thread = state;
    pcntr_self = &stand_in;
    PCNTR_STORE(thread->marker, PCNTR_HAS_LEFT);
    pcntr_lock();
    PCNTR_STORE(thread->gone, true);
    PCNTR_STORE(*thread->live_link, thread->next_live);
    if (thread->next_live)
        thread->next_live->live_link = thread->live_link;
    thread->next_gone = gone_threads;
    gone_threads = thread;
    pcntr_unlock();
}

static struct pcntr_thread *make_state(void)
{
    struct pcntr_thread *thread = pcntr_allocate(sizeof *thread);
    if (!thread) {
        pcntr_warn_out_of_memory();
        return NULL;
    }
    memcpy(thread, &stand_in, sizeof *thread);
    thread->marker = PCNTR_HAS_LEFT;
    thread->untimed_flushes = INT64_MAX;
    thread->id = pcntr_threads ? pcntr_threads->id + 1 : 0;
    thread->next = pcntr_threads;
    PCNTR_EACH_EXTENSION (extension)
        if (extension->thread_started)
            extension->thread_started(thread);
    PCNTR_STORE(pcntr_threads, thread);
    return thread;
}

struct pcntr_thread_identity pcntr_identify_thread(void)
{
    return (struct pcntr_thread_identity){syscall(SYS_gettid), (uintptr_t)__builtin_frame_address(0),
                                          pcntr_python_state()};
}

static void come_alive(struct pcntr_thread *thread)
{
    thread->identity = pcntr_identify_thread();
    PCNTR_STORE(thread->gone, false);
    PCNTR_STORE(thread->next_live, pcntr_live_threads);
    if (thread->next_live)
        thread->next_live->live_link = &thread->next_live;
    thread->live_link = &pcntr_live_threads;
    PCNTR_STORE(pcntr_live_threads, thread);
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, detach) == 0;
    if (has_exit_key)
        pthread_setspecific(exit_key, thread);
    pcntr_self = thread;
}

struct pcntr_thread *pcntr_attach(void)
{
    if (pcntr_self != &stand_in)
        return pcntr_self;
    if (mutes > 0)
        return NULL;
    pcntr_lock();
    /* Reusing the state of threads that exited keeps memory flat in programs that start many. */
    struct pcntr_thread *thread = gone_threads;
    if (thread)
        gone_threads = thread->next_gone;
    else
        thread = make_state();
    if (thread)
        come_alive(thread);
    pcntr_unlock();
    if (thread)
        pcntr_walker_adopt(&thread->walker);
    return thread;
}

bool pcntr_is_attached(void)
{
    return pcntr_self != &stand_in;
}

bool pcntr_is_nested_at(uintptr_t caller)
{
    struct pcntr_thread *thread = pcntr_self;
    if (thread == &stand_in)
        return mutes > 0;
    const struct pcntr_site *site = pcntr_current_site(thread);
    if (!site)
        return false;
    uintptr_t outer = site->address ? site->address : thread->overflow_caller;
    /* A program that tries the failed call again puts the same return address on the stack once more. */
    if (pcntr_stack_returns_to(&thread->walker, outer, outer == caller ? 2 : 1))
        return true;
    pcntr_leave(thread);
    return false;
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

bool pcntr_is_muted(void)
{
    return mutes > 0;
}

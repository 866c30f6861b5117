#include "base/io_thread.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cell.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/start.h"

/* pcntr's own frames need an eighth of this. The rest is for what else hooks the C library. */
enum { STACK_BYTES = 512 * 1024 };

struct pcntr_io_thread pcntr_file_thread = {.name = "pcntr-files"};
struct pcntr_io_thread pcntr_proc_thread = {.name = "pcntr-proc"};
struct pcntr_io_thread pcntr_code_thread = {.name = "pcntr-code"};

int pcntr_create_thread(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes + pcntr_thread_local_bytes());
    /* A new thread inherits the signal mask. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *serve(void *argument)
{
    struct pcntr_io_thread *self = argument;
    prctl(PR_SET_NAME, self->name);
    PCNTR_STORE(self->id, syscall(SYS_gettid));
    self->must_stay = !pcntr_leave_programs_descriptors();
    if (self->first_task)
        self->first_task(NULL);
    for (wait_for(&self->asked); self->task; wait_for(&self->asked)) {
        bool is_awaited = self->is_awaited;
        self->task(self->argument);
        if (is_awaited)
            sem_post(&self->answered);
    }
    return NULL;
}

static bool is_running(const struct pcntr_io_thread *thread)
{
    return thread->process == getpid();
}

int pcntr_io_thread_start(struct pcntr_io_thread *thread, pcntr_task *first_task)
{
    if (is_running(thread))
        return 0;
    sem_init(&thread->asked, 0, 0);
    sem_init(&thread->answered, 0, 0);
    thread->first_task = first_task;
    int error = pcntr_create_thread(&thread->thread, STACK_BYTES, serve, thread);
    thread->process = error ? 0 : getpid();
    return error;
}

static void ask(struct pcntr_io_thread *thread, pcntr_task *task, void *argument, bool is_awaited)
{
    thread->task = task;
    thread->argument = argument;
    thread->is_awaited = is_awaited;
    sem_post(&thread->asked);
}

void pcntr_io_thread_hand(struct pcntr_io_thread *thread, pcntr_task *task, void *argument)
{
    ask(thread, task, argument, false);
}

void pcntr_io_thread_run(struct pcntr_io_thread *thread, pcntr_task *task, void *argument)
{
    if (!is_running(thread))
        return;
    ask(thread, task, argument, true);
    wait_for(&thread->answered);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

void pcntr_io_thread_end(struct pcntr_io_thread *thread)
{
    pcntr_io_thread_run(thread, do_nothing, NULL);
    if (!is_running(thread) || thread->must_stay)
        return;
    pcntr_io_thread_hand(thread, NULL, NULL);
    pthread_join(thread->thread, NULL);
    thread->process = 0;
    PCNTR_STORE(thread->id, 0);
}

uint64_t pcntr_io_thread_cpu_ns(const struct pcntr_io_thread *thread)
{
    clockid_t clock;
    return thread->process && pthread_getcpuclockid(thread->thread, &clock) == 0 ? pcntr_clock(clock) : 0;
}

/* A timer on the thread's CPU time. The kernel checks it at the scheduler's tick and sends the signal as the thread
 * returns to the program, so no system call is interrupted. The handler only copies; it is never removed. */
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cell.h"
#include "collector/code/probe.h"

/* Valgrind and qemu keep the highest signals. A thread's clock is as in the kernel's MAKE_THREAD_CPUCLOCK. */
enum { RESERVED_SIGNALS = 4, CLOCK_BITS = 3, OF_THREAD_BY_SCHEDULER = 6 };

static struct probe {
    int timer;
    struct pcntr_catch *caught; /* whoever takes it out decides whether the catch is made */
    sem_t is_made;
} probes[PCNTR_MOST_PROBES];

static int signal_number;

static void catch_thread(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (info->si_code != SI_TIMER || (unsigned)info->si_value.sival_int >= PCNTR_MOST_PROBES)
        return;
    struct probe *probe = &probes[info->si_value.sival_int];
    struct pcntr_catch *caught = __atomic_exchange_n(&probe->caught, NULL, __ATOMIC_ACQUIRE);
    if (!caught)
        return;
    int program_errno = errno;
    caught->registers = pcntr_interrupted_registers(context);
    caught->seen = caught->watched ? *caught->watched : caught->seen;
    uintptr_t start = caught->registers.stack_pointer;
    pcntr_copy_stack(&caught->stack, start, start + PCNTR_CAUGHT_BYTES);
    sem_post(&probe->is_made);
    errno = program_errno;
}

static bool has_handler(void)
{
    struct sigaction present;
    return signal_number && sigaction(signal_number, NULL, &present) == 0 && present.sa_sigaction == catch_thread;
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = catch_thread, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    struct sigaction present;
    /* The program's handler could jump out of this one, which the code thread waits for. */
    sigfillset(&action.sa_mask);
    for (int number = SIGRTMAX - RESERVED_SIGNALS; !signal_number && number >= SIGRTMIN; number--)
        if (sigaction(number, NULL, &present) == 0 && present.sa_handler == SIG_DFL &&
            sigaction(number, &action, NULL) == 0)
            signal_number = number;
}

static const char *open_probe(int number, long thread)
{
    install_handler();
    if (!PCNTR_KNOWS_FRAMES || !has_handler())
        return "unsupported";
    struct sigevent event = {
        .sigev_value.sival_int = number, .sigev_signo = signal_number, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = (pid_t)thread;
    sem_init(&probes[number].is_made, 0, 0);
    clockid_t clock = (clockid_t)(~(unsigned)thread << CLOCK_BITS | OF_THREAD_BY_SCHEDULER);
    if (syscall(SYS_timer_create, clock, &event, &probes[number].timer) == 0)
        return NULL;
    return errno == EINVAL ? "gone" : "unsupported";
}

static void close_probe(int number)
{
    syscall(SYS_timer_delete, probes[number].timer);
}

static void set_timer(const struct probe *probe, long ns)
{
    syscall(SYS_timer_settime, probe->timer, 0, &(struct itimerspec){.it_value.tv_nsec = ns}, NULL);
}

static void arm(int number, struct pcntr_catch *caught)
{
    PCNTR_STORE(probes[number].caught, caught);
    /* The program may have taken the signal for itself. */
    if (has_handler())
        set_timer(&probes[number], 1);
}

static enum pcntr_outcome await(int number)
{
    struct probe *probe = &probes[number];
    struct timespec deadline = pcntr_timespec(pcntr_clock(CLOCK_REALTIME) + PCNTR_PATIENCE);
    if (sem_timedwait(&probe->is_made, &deadline) == 0)
        return PCNTR_CAUGHT;
    set_timer(probe, 0);
    if (__atomic_exchange_n(&probe->caught, NULL, __ATOMIC_RELAXED))
        return PCNTR_NOT_CAUGHT;
    while (sem_wait(&probe->is_made) != 0)
        continue;
    return PCNTR_CAUGHT;
}

const struct pcntr_method pcntr_signal_method = {"signal", false, open_probe, close_probe, arm, await};

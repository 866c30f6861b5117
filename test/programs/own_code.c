/* own_code SCENE [SETTING]: spends its time in its own functions. With -DOPENSHMEM it has only the first scene. */
#ifdef OPENSHMEM
#include <shmem.h>
#else
#include <mpi.h>
#endif
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "old_kernel.h"

#define FUNCTION __attribute__((noinline)) static

enum { STEPS = 40, TURNS_PER_MS = 800000, BUFFER_BYTES = 1 << 21, STACK_BYTES = 1 << 16 };

static int rank;

/* A macro, so that the time is its user's own. It does not rest on a clock, and so grows on a busy machine. A chain of
 * products takes about as long on any processor. */
#define COMPUTE(ms)                                                                                                    \
    for (unsigned long turn = 0, square = 3; turn < (unsigned long)(ms)*TURNS_PER_MS; turn++, square *= square)        \
    __asm__ volatile("" : "+r"(square))

#ifdef OPENSHMEM
#define MEET() shmem_barrier_all()
#define TOUCH() shmem_quiet()
#else
static char buffer[BUFFER_BYTES];
#define MEET() MPI_Barrier(MPI_COMM_WORLD)
#define TOUCH() MPI_Sendrecv_replace(buffer, 1, MPI_BYTE, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
#endif

FUNCTION void force(void)
{
    COMPUTE(rank == 0 ? 20 : 1); /* site: force */
}

FUNCTION void update(void)
{
    COMPUTE(25);
}

/* The other PE waits while rank 0 is in `update`, which is dearer than `force` and the same on both. */
FUNCTION void halo(void)
{
    for (int step = 0; step < STEPS; step++) {
        for (int face = 0; face < 6; face++)
            TOUCH(); /* site: faces */
        force();
        TOUCH(); /* site: between */
        update();
        MEET(); /* site: meeting */
    }
}

#ifndef OPENSHMEM
FUNCTION double sum(double part)
{
    MPI_Allreduce(MPI_IN_PLACE, &part, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return part;
}

FUNCTION double dots(void)
{
    double total = 0;
    for (int at = 0; at < 10; at++)
        total += sum(1);
    return total;
}

FUNCTION double solve(void)
{
    force();
    COMPUTE(rank == 0 ? 20 : 0);
    return 1 + sum(2); /* site: solve */
}

FUNCTION void layer(void)
{
    for (int step = 0; step < STEPS / 2; step++)
        CHECK(dots() + solve() > 0);
}

FUNCTION void checkpoint(int file)
{
    CHECK(pwrite(file, buffer, sizeof buffer, 0) > 0); /* site: checkpoint */
}

FUNCTION void writes(void)
{
    FILE *file = tmpfile();
    for (double end = seconds_now() + 1.5; seconds_now() < end;)
        checkpoint(fileno(file));
}

FUNCTION void log_step(FILE *log)
{
    CHECK(write(fileno(log), "step\n", 5) == 5);
}

FUNCTION void touch_pages(char *pages)
{
    for (size_t at = 0; at < 16 * sizeof buffer; at += 4096)
        ((volatile char *)pages)[at] = 1;
    CHECK(madvise(pages, 16 * sizeof buffer, MADV_DONTNEED) == 0);
}

/* The frames of the write stay on the stack all through the computing that follows. */
FUNCTION void faults(void)
{
    FILE *log = tmpfile();
    char *pages = mmap(NULL, 16 * sizeof buffer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int step = 0; step < 2 * STEPS; step++) {
        touch_pages(pages);
        log_step(log);
        COMPUTE(8);
    }
}

FUNCTION void nap(void)
{
    sleep_ms(40);
}

FUNCTION void sleeps(void)
{
    for (int step = 0; step < STEPS / 2; step++) {
        if (rank == 0)
            nap(); /* site: nap */
        MEET();
    }
}

FUNCTION void *helper(void *unused)
{
    COMPUTE(800);
    return unused;
}

FUNCTION void joins(void)
{
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, helper, NULL), 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
}

static volatile sig_atomic_t own_ticks;
static ucontext_t home, coroutine;

static void tick(int number)
{
    own_ticks += number == SIGPROF;
}

static void in_coroutine(void)
{
    COMPUTE(2);
    swapcontext(&coroutine, &home);
}

/* The coroutine's stack is unmapped while it is suspended. */
FUNCTION void visit_coroutine(void)
{
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&coroutine, in_coroutine, 0);
    swapcontext(&home, &coroutine);
    munmap(coroutine.uc_stack.ss_sp, STACK_BYTES);
}

/* It prints what a sampler could change. */
FUNCTION void undisturbed(void)
{
    int interrupted = 0, handlers = 0;
    struct sigaction action = {.sa_handler = tick};
    sigaction(SIGPROF, &action, NULL);
    for (int step = 0; step < 5 * STEPS; step++) {
        visit_coroutine();
        interrupted += poll(NULL, 0, 1) != 0;
    }
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    while (own_ticks < 10)
        continue;
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    for (int number = 1; number <= SIGRTMAX; number++)
        handlers += sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
    printf("interrupted %d\ndescriptor %d\nhandlers %d\n", interrupted, open("/", O_RDONLY), handlers);
}

FUNCTION void dies(void)
{
    MEET();
    for (double end = seconds_now() + 2.5; seconds_now() < end;)
        update();
    raise(SIGKILL);
}

FUNCTION void pins(void)
{
    char status[4096] = {0};
    for (double end = seconds_now() + 0.5; seconds_now() < end;)
        update();
    CHECK(read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0);
    printf("pinned %ld\n", number(strstr(status, "VmPin:") + strlen("VmPin:")));
}
#endif

int main(int argc, char **argv)
{
    if (argc > 2 && is(argv[2], "filtered"))
        filter(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS);
#ifdef OPENSHMEM
    shmem_init();
    rank = shmem_my_pe();
    halo();
    shmem_finalize();
#else
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"halo", halo},     {"layer", layer}, {"writes", writes}, {"faults", faults},
                  {"sleeps", sleeps}, {"joins", joins}, {"dies", dies},     {"undisturbed", undisturbed},
                  {"pins", pins}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t at = 0; at < sizeof scenes / sizeof *scenes; at++)
        if (is(argv[1], scenes[at].name))
            scenes[at].play();
    MPI_Finalize();
#endif
    return 0;
}

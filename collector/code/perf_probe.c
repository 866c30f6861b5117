/* A clock of the thread's CPU time, from perf_event_open. The thread sees nothing of it but an interrupt. */
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cell.h"
#include "base/io.h"
#include "collector/code/probe.h"

/* The first tick must come after the thread is back from being pre-empted, which in a virtual machine takes 15 us.
 * Where the kernel keeps its own time secret, it drops each tick that falls in there, and goes on ticking. */
#define PERIOD (30 * PCNTR_MICROSECOND)
#define TWO_TICKS_ARE_OVER (2 * PERIOD + PERIOD / 2)

enum { RING_BYTES = 8192, STATUS_SIZE = 4096, ATTEMPTS_TO_MAP = 3 };

struct counts {
    uint64_t members;
    uint64_t ns;
    uint64_t page_faults;
};

/* What the attributes below make of a PERF_RECORD_SAMPLE. The stack follows, and then how much of it is valid. */
struct sample {
    struct perf_event_header header;
    struct counts counts;
    uint64_t abi;
    uint64_t registers[PCNTR_SAMPLED_REGISTERS];
    uint64_t stack_size;
};

static struct probe {
    int clock;
    int page_faults;
    struct perf_event_mmap_page *ring;
    bool sees_kernel;
    bool may_tick; /* the one tick that it was last allowed has not come */
    struct counts before;
    struct pcntr_catch *caught;
} probes[PCNTR_MOST_PROBES];

static size_t page_size(void)
{
    return getauxval(AT_PAGESZ);
}

static size_t ring_size(void)
{
    return pcntr_max(RING_BYTES, page_size());
}

/* Of the calling thread. -1 if it cannot be read. */
static long status_number(const char *key)
{
    char path[64];
    char status[STATUS_SIZE];
    snprintf(path, sizeof path, "/proc/self/task/%ld/status", syscall(SYS_gettid));
    if (!pcntr_read_small_file(path, status, sizeof status))
        return -1;
    const char *line = strstr(status, key);
    return line ? strtol(line + strlen(key), NULL, 10) : 0;
}

static int open_event(struct perf_event_attr attributes, long thread, int leader)
{
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.size = sizeof attributes;
    attributes.exclude_hv = 1;
    return (int)syscall(SYS_perf_event_open, &attributes, thread, -1, leader, 0);
}

static int open_clock(long thread, bool sees_kernel)
{
    struct perf_event_attr attributes = {.config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = PERIOD,
                                         .sample_type =
                                             PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                         .read_format = PERF_FORMAT_GROUP,
                                         .disabled = 1,
                                         .exclude_kernel = !sees_kernel,
                                         .wakeup_events = 1,
                                         .sample_regs_user = PCNTR_PERF_REGISTERS,
                                         .sample_stack_user = PCNTR_CAUGHT_BYTES};
    return open_event(attributes, thread, -1);
}

/* Past perf_event_mlock_kb the kernel pins the ring on the job's account, which RDMA needs. The runtime can pin memory
 * of its own at the same moment. */
static void *map_ring(int clock)
{
    for (int attempt = 0; attempt < ATTEMPTS_TO_MAP; attempt++) {
        long pinned = status_number("\nVmPin:");
        long ring = syscall(SYS_mmap, NULL, page_size() + ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, clock, 0);
        if (ring == -1)
            return NULL;
        if (status_number("\nVmPin:") == pinned)
            return (void *)ring;
        syscall(SYS_munmap, ring, page_size() + ring_size());
    }
    return NULL;
}

static void close_probe(int number)
{
    struct probe *probe = &probes[number];
    if (probe->ring)
        syscall(SYS_munmap, probe->ring, page_size() + ring_size());
    if (probe->page_faults >= 0)
        pcntr_close(probe->page_faults);
    if (probe->clock >= 0)
        pcntr_close(probe->clock);
}

static const char *open_probe(int number, long thread)
{
    struct probe *probe = &probes[number];
    *probe = (struct probe){.clock = -1, .page_faults = -1};
    /* What a filter does about a call cannot be asked, and it may be to kill. */
    if (status_number("\nSeccomp:") != 0)
        return "seccomp";
    if (!PCNTR_KNOWS_FRAMES || !pcntr_may_keep_files_open())
        return "unsupported";
    probe->sees_kernel = (probe->clock = open_clock(thread, true)) >= 0;
    if (!probe->sees_kernel)
        probe->clock = open_clock(thread, false);
    if (probe->clock >= 0)
        probe->page_faults = open_event(
            (struct perf_event_attr){.config = PERF_COUNT_SW_PAGE_FAULTS, .exclude_kernel = 1}, thread, probe->clock);
    const char *refusal = errno == EACCES || errno == EPERM ? "paranoid" : errno == ESRCH ? "gone" : "unsupported";
    if (probe->page_faults >= 0)
        refusal = (probe->ring = map_ring(probe->clock)) ? NULL : "mlock";
    if (refusal)
        close_probe(number);
    return refusal;
}

static void control(const struct probe *probe, unsigned long request, uintptr_t argument)
{
    syscall(SYS_ioctl, probe->clock, request, argument);
}

static void read_counts(const struct probe *probe, struct counts *counts)
{
    syscall(SYS_read, probe->clock, counts, sizeof *counts);
}

static void arm(int number, struct pcntr_catch *caught)
{
    struct probe *probe = &probes[number];
    probe->caught = caught;
    read_counts(probe, &probe->before);
    /* Or the clock would go on with what was left of the last period. */
    control(probe, PERF_EVENT_IOC_PERIOD, (uintptr_t) & (uint64_t){PERIOD});
    control(probe, probe->may_tick ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_REFRESH, !probe->may_tick);
    probe->may_tick = true;
}

static void read_ring(const struct probe *probe, uint64_t from, void *to, size_t size)
{
    const char *data = (const char *)probe->ring + page_size();
    size_t start = from % ring_size();
    size_t before_end = pcntr_min(size, ring_size() - start);
    memcpy(to, data + start, before_end);
    memcpy((char *)to + before_end, data, size - before_end);
}

static void take_stack(const struct probe *probe, uint64_t from, const struct sample *sample)
{
    struct pcntr_catch *caught = probe->caught;
    uint64_t valid;
    read_ring(probe, from + sample->stack_size, &valid, sizeof valid);
    caught->registers = pcntr_sampled_registers(sample->registers);
    caught->stack.page = 0;
    caught->stack.start = caught->registers.stack_pointer;
    caught->stack.size = pcntr_min(valid, PCNTR_CAUGHT_BYTES);
    read_ring(probe, from, caught->stack.words, caught->stack.size);
}

static bool take_sample(struct probe *probe, struct counts *counts)
{
    bool is_taken = false;
    uint64_t head = PCNTR_LOAD(probe->ring->data_head);
    struct sample sample;
    for (uint64_t at = probe->ring->data_tail; at < head; at += sample.header.size) {
        read_ring(probe, at, &sample, sizeof sample);
        if (sample.header.type != PERF_RECORD_SAMPLE)
            continue;
        probe->may_tick = false;
        if ((is_taken = sample.abi == PERF_SAMPLE_REGS_ABI_64 && sample.stack_size)) {
            *counts = sample.counts;
            take_stack(probe, at + sizeof sample, &sample);
        }
    }
    PCNTR_STORE(probe->ring->data_tail, head);
    return is_taken;
}

/* It stops the clock after the second tick, since ticks at this rate would slow the kernel's work by half. */
static enum pcntr_outcome await(int number)
{
    struct probe *probe = &probes[number];
    struct counts counts = probe->before;
    bool is_taken = false;
    bool is_late = false;
    uint64_t nap = probe->sees_kernel ? PCNTR_LONGEST_NAP : TWO_TICKS_ARE_OVER + PERIOD / 2;
    for (uint64_t waited = 0; !is_taken && !is_late && waited < PCNTR_PATIENCE; waited += nap) {
        struct timespec timeout = pcntr_timespec(nap);
        syscall(SYS_ppoll, &(struct pollfd){probe->clock, POLLIN, 0}, 1, &timeout, NULL, 0);
        if (!(is_taken = take_sample(probe, &counts)))
            read_counts(probe, &counts);
        is_late = !probe->sees_kernel && counts.ns - probe->before.ns >= (is_taken ? 2 * PERIOD : TWO_TICKS_ARE_OVER);
        nap = pcntr_min(pcntr_max(nap, waited), PCNTR_LONGEST_NAP);
    }
    if (!is_taken) {
        control(probe, PERF_EVENT_IOC_DISABLE, 0);
        if ((is_taken = take_sample(probe, &counts)))
            is_late = !probe->sees_kernel && counts.ns - probe->before.ns >= 2 * PERIOD;
    }
    if (is_late && counts.page_faults != probe->before.page_faults)
        return PCNTR_IN_PAGE_FAULTS;
    if (is_late)
        return is_taken ? PCNTR_WAS_IN_KERNEL : PCNTR_STAYS_IN_KERNEL;
    return is_taken ? PCNTR_CAUGHT : PCNTR_NOT_CAUGHT;
}

const struct pcntr_method pcntr_perf_method = {"perf", true, open_probe, close_probe, arm, await};

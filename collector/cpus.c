#include "collector/cpus.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "base/io_thread.h"
#include "base/sort.h"
#include "core/process.h"

/* What a thread did after its last reading is lost when it exits, so a young run is read more often than written. */
#define SHORTEST_GAP (25 * PCNTR_MILLISECOND)
#define LONGEST_GAP (800 * PCNTR_MILLISECOND)

enum {
    GAP_PER_COST = 1000, /* readings take at most a thousandth of a CPU, however many threads there are */
    WORKING_PART = 8,    /* a thread works if it ran for this part of the time of the busiest one */
    ACTIVE_PART = 4,     /* and needs a CPU of its own if it also wanted one for this part of the time */
    MOST_POINTS = 24
};

struct times {
    uint64_t running_ns;
    uint64_t no_cpu_ns;
};

struct task {
    long id; /* first, to be sorted by */
    struct times total;
    struct times gain; /* since the reading before */
};

struct point {
    uint64_t time_ns;
    struct times sums; /* over the readings so far, of the longest time that a working thread had in each */
    uint64_t own_ns;   /* the CPU time of pcntr's threads */
};

static long collector_id;
static uint64_t due_ns;
static uint64_t affordable_ns;
static bool is_closed;
static bool kernel_keeps_times;
static long online;
static struct pcntr_text tasks, earlier_tasks; /* arrays, the earlier one sorted by id */
static struct point latest;
static struct point history[MOST_POINTS];
static int points;
static uint64_t spacing_ns = 2 * SHORTEST_GAP;
static uint64_t most_threads;
static uint64_t most_runtime_threads;
static cpu_set_t allowed; /* to any of those threads */

static int by_id(const void *a, const void *b)
{
    long first = ((const struct task *)a)->id;
    long second = ((const struct task *)b)->id;
    return (first > second) - (first < second);
}

/* A kernel that does not keep the times has no such file, or zeros in it. */
static bool read_times(long id, struct times *times)
{
    char path[64];
    char line[96];
    char *next = line;
    snprintf(path, sizeof path, "/proc/self/task/%ld/schedstat", id);
    pcntr_read_small_file(path, line, sizeof line);
    times->running_ns = strtoull(next, &next, 10);
    times->no_cpu_ns = strtoull(next, &next, 10);
    uint64_t turns_on_a_cpu = strtoull(next, &next, 10);
    return turns_on_a_cpu > 0;
}

static bool add_task(const char *name, void *unused)
{
    (void)unused;
    struct task task = {.id = strtol(name, NULL, 10)};
    if (!read_times(task.id, &task.total))
        return false;
    size_t count = earlier_tasks.size / sizeof task;
    const struct task *earlier = count ? bsearch(&task, earlier_tasks.data, count, sizeof task, by_id) : NULL;
    task.gain.running_ns = pcntr_ahead(task.total.running_ns, earlier ? earlier->total.running_ns : 0);
    task.gain.no_cpu_ns = pcntr_ahead(task.total.no_cpu_ns, earlier ? earlier->total.no_cpu_ns : 0);
    pcntr_text_bytes(&tasks, (const char *)&task, sizeof task);
    return false;
}

static bool list_tasks(void)
{
    pcntr_text_clear(&tasks);
    pcntr_search_directory("/proc/self/task", add_task, NULL);
    return tasks.size && !tasks.failed;
}

static bool wants_a_cpu(const struct task *task, uint64_t elapsed)
{
    return task->gain.running_ns + task->gain.no_cpu_ns >= elapsed / ACTIVE_PART;
}

static bool is_own_thread(long id)
{
    return id == PCNTR_LOAD(collector_id) || id == PCNTR_LOAD(pcntr_file_thread.id) ||
           id == PCNTR_LOAD(pcntr_proc_thread.id) || id == PCNTR_LOAD(pcntr_code_thread.id);
}

/* The kernel numbers threads in order. The file thread starts before init, and the collector as that returns. */
static bool is_runtime_thread(long id)
{
    long file_thread_id = PCNTR_LOAD(pcntr_file_thread.id);
    return pcntr_process.automatic && file_thread_id && id > file_thread_id && id < PCNTR_LOAD(collector_id);
}

bool pcntr_is_programs_thread(long id)
{
    return !is_own_thread(id) && !is_runtime_thread(id);
}

static void take_out_own_threads(struct task *first, const struct task *end)
{
    for (struct task *task = first; task < end; task++) {
        if (is_own_thread(task->id)) {
            latest.own_ns += task->gain.running_ns;
            task->gain = (struct times){0, 0};
        }
    }
}

static void take_out_runtime_threads(struct task *first, const struct task *end, uint64_t elapsed)
{
    uint64_t busy = 0;
    for (struct task *task = first; task < end; task++) {
        if (is_runtime_thread(task->id)) {
            busy += wants_a_cpu(task, elapsed) && task->gain.running_ns > task->gain.no_cpu_ns / WORKING_PART;
            task->gain = (struct times){0, 0};
        }
    }
    if (elapsed >= SHORTEST_GAP)
        most_runtime_threads = pcntr_max(most_runtime_threads, busy);
}

/* A helper that wakes now and then can wait long behind the program's thread, which loses nothing by that. */
static void add_working_threads(const struct task *first, const struct task *end, uint64_t elapsed)
{
    struct times longest = {0, 0};
    uint64_t threads = 0;
    cpu_set_t theirs;
    CPU_ZERO(&theirs);
    for (const struct task *task = first; task < end; task++)
        longest.running_ns = pcntr_max(longest.running_ns, task->gain.running_ns);
    for (const struct task *task = first; task < end; task++) {
        cpu_set_t cpus;
        if (task->gain.running_ns <= longest.running_ns / WORKING_PART)
            continue;
        longest.no_cpu_ns = pcntr_max(longest.no_cpu_ns, task->gain.no_cpu_ns);
        if (wants_a_cpu(task, elapsed) && sched_getaffinity((pid_t)task->id, sizeof cpus, &cpus) == 0) {
            threads++;
            CPU_OR(&theirs, &theirs, &cpus);
        }
    }
    latest.sums.running_ns += longest.running_ns;
    latest.sums.no_cpu_ns += longest.no_cpu_ns;
    if (threads && threads >= most_threads && elapsed >= SHORTEST_GAP) {
        most_threads = threads;
        allowed = theirs;
    }
}

/* When the history is full, every second point goes. */
static void remember_latest(void)
{
    if (points && latest.time_ns < history[points - 1].time_ns + spacing_ns)
        return;
    if (points == MOST_POINTS) {
        for (points = 1; points < MOST_POINTS / 2; points++)
            history[points] = history[2 * (size_t)points];
        spacing_ns = (latest.time_ns - history[0].time_ns) / (MOST_POINTS / 2);
    }
    history[points++] = latest;
}

static void take_reading(void *unused)
{
    (void)unused;
    if (!online) {
        online = sysconf(_SC_NPROCESSORS_ONLN);
        sched_getaffinity(getpid(), sizeof allowed, &allowed);
    }
    uint64_t cpu_ns = pcntr_clock(CLOCK_THREAD_CPUTIME_ID);
    bool is_listed = list_tasks();
    uint64_t now = pcntr_now();
    if (is_listed) {
        struct task *first = (struct task *)tasks.data;
        size_t count = tasks.size / sizeof *first;
        take_out_own_threads(first, first + count);
        if (kernel_keeps_times) {
            take_out_runtime_threads(first, first + count, now - latest.time_ns);
            add_working_threads(first, first + count, now - latest.time_ns);
        }
        kernel_keeps_times = true;
        latest.time_ns = now;
        remember_latest();
        pcntr_sort(&tasks, sizeof *first);
        pcntr_text_swap(&tasks, &earlier_tasks);
    }
    affordable_ns = now + GAP_PER_COST * (pcntr_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    due_ns = pcntr_max(affordable_ns, now + pcntr_min(SHORTEST_GAP + now / 2, LONGEST_GAP));
}

void pcntr_cpus_note_collector(void)
{
    PCNTR_STORE(collector_id, syscall(SYS_gettid));
}

static void read_without_lock(void)
{
    pcntr_unlock();
    pcntr_io_thread_run(&pcntr_proc_thread, take_reading, NULL);
    pcntr_lock();
}

void pcntr_cpus_keep_up(uint64_t now)
{
    if (now >= due_ns && !is_closed && kernel_keeps_times)
        read_without_lock();
}

void pcntr_cpus_read(bool is_last)
{
    if (is_last ? !is_closed : pcntr_now() >= affordable_ns)
        read_without_lock();
    is_closed = is_last;
}

static void add_ranges(struct pcntr_document *document, const char *key, const cpu_set_t *cpus)
{
    pcntr_doc_list(document, key);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        pcntr_doc_list(document, NULL);
        pcntr_doc_number(document, NULL, (uint64_t)cpu);
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        pcntr_doc_number(document, NULL, (uint64_t)cpu);
        pcntr_doc_end(document);
    }
    pcntr_doc_end(document);
}

static void add_point(struct pcntr_document *document, const struct point *point)
{
    pcntr_doc_list(document, NULL);
    pcntr_doc_number(document, NULL, point->time_ns);
    pcntr_doc_number(document, NULL, point->sums.running_ns);
    pcntr_doc_number(document, NULL, point->sums.no_cpu_ns);
    pcntr_doc_number(document, NULL, point->own_ns);
    pcntr_doc_end(document);
}

void pcntr_cpus_describe(struct pcntr_document *document)
{
    pcntr_doc_break(document);
    pcntr_doc_object(document, "cpus");
    pcntr_doc_optional(document, "online", online > 0, (uint64_t)online);
    add_ranges(document, "allowed", &allowed);
    pcntr_doc_optional(document, "threads", kernel_keeps_times, pcntr_max(most_threads, 1));
    if (most_runtime_threads)
        pcntr_doc_number(document, "runtime_threads", most_runtime_threads);
    pcntr_doc_list(document, "readings");
    for (int at = 0; at < points && history[at].time_ns < latest.time_ns; at++)
        add_point(document, &history[at]);
    if (kernel_keeps_times)
        add_point(document, &latest);
    pcntr_doc_end(document);
    pcntr_doc_end(document);
}

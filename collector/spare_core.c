#include "collector/spare_core.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cell.h"
#include "base/io.h"
#include "base/io_thread.h"

enum { LINE_SIZE = 128, GROUPS_SIZE = 8192 };

/* "QUOTA PERIOD", or either alone. A quota of "max" or -1 is none, and so is a missing file. */
static uint64_t number_in(const char *mount, const char *group, const char *name, bool is_second)
{
    char path[PATH_MAX];
    char line[LINE_SIZE];
    snprintf(path, sizeof path, "%s%.3900s/%s", mount, group, name);
    pcntr_read_small_file(path, line, sizeof line);
    long long number = strtoll(line + (is_second ? strcspn(line, " ") : 0), NULL, 10);
    return number > 0 ? (uint64_t)number : 0;
}

/* The whole CPUs that the group and those above it allow. In a container the mount's root is one of the latter. */
static uint64_t cpus_of_group(char *group, bool is_version_1)
{
    const char *mount = is_version_1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup";
    uint64_t cpus = UINT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        uint64_t quota = number_in(mount, group, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", false);
        uint64_t period =
            quota ? number_in(mount, group, is_version_1 ? "cpu.cfs_period_us" : "cpu.max", !is_version_1) : 0;
        cpus = period ? pcntr_min(cpus, quota / period) : cpus;
    }
    return cpus;
}

/* Each line is NUMBER:CONTROLLERS:GROUP, without controllers in version 2. */
static uint64_t cpus_of_quota(void)
{
    char groups[GROUPS_SIZE];
    uint64_t cpus = UINT64_MAX;
    pcntr_read_small_file("/proc/self/cgroup", groups, sizeof groups);
    for (char *rest = groups, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        for (const char *controller; line && (controller = strsep(&controllers, ","));)
            if (!*controller || strcmp(controller, "cpu") == 0)
                cpus = pcntr_min(cpus, cpus_of_group(line, *controller));
    }
    return cpus;
}

/* The fourth field is "runnable/all". */
static uint64_t runnable_tasks(void)
{
    char load[LINE_SIZE];
    pcntr_read_small_file("/proc/loadavg", load, sizeof load);
    load[strcspn(load, "/")] = '\0';
    const char *runnable = strrchr(load, ' ');
    return runnable ? strtoull(runnable, NULL, 10) : UINT64_MAX;
}

struct look {
    uint64_t cpus;
    bool is_spare;
};

/* In the proc thread. It first lets the collector thread fall asleep, so that the two count as one runnable task. */
static void take_look(void *argument)
{
    static bool has_quota_been_read;
    static uint64_t quota;
    struct look *look = argument;
    sched_yield();
    uint64_t runnable = runnable_tasks();
    if (runnable > look->cpus)
        return;
    if (!has_quota_been_read)
        quota = cpus_of_quota();
    has_quota_been_read = true;
    look->is_spare = pcntr_max(runnable, 2) <= quota;
}

bool pcntr_has_spare_core(void)
{
    cpu_set_t cpus;
    struct look look = {sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (uint64_t)CPU_COUNT(&cpus) : 0, false};
    if (look.cpus >= 2)
        pcntr_io_thread_run(&pcntr_proc_thread, take_look, &look);
    return look.is_spare;
}

#include "collector/code/activity.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "base/table.h"
#include "collector/cpus.h"

enum { ARGUMENTS = 6, NO_SYSTEM_CALL = -1 };

/* Old processors have some calls twice. */
static const long sleeping_calls[] = {
    SYS_nanosleep,   SYS_clock_nanosleep, SYS_futex,         SYS_pselect6,        SYS_ppoll,
    SYS_epoll_pwait, SYS_rt_sigtimedwait, SYS_rt_sigsuspend, SYS_restart_syscall, SYS_recvfrom,
    SYS_recvmsg,     SYS_accept,          SYS_accept4,       SYS_semtimedop,
#ifdef SYS_pause
    SYS_pause,       SYS_select,          SYS_poll,          SYS_epoll_wait,
#endif
};
static const long file_calls[] = {
    SYS_pread64,   SYS_pwrite64, SYS_preadv,     SYS_pwritev, SYS_fsync,      SYS_fdatasync,    SYS_sync,
    SYS_syncfs,    SYS_msync,    SYS_openat,     SYS_close,   SYS_unlinkat,   SYS_mkdirat,      SYS_ftruncate,
    SYS_fallocate, SYS_fstat,    SYS_getdents64, SYS_fcntl,   SYS_flock,      SYS_io_getevents,
#ifdef __x86_64__
    SYS_open,      SYS_creat,    SYS_stat,       SYS_lstat,   SYS_newfstatat, SYS_access,       SYS_unlink,
    SYS_rename,    SYS_mkdir,
#endif
};

static bool is_among(long call, const long *calls, size_t count)
{
    while (count && calls[count - 1] != call)
        count--;
    return count;
}

/* It reads the link, since stat could wait for a file system. Output that a terminal or a launcher holds up is the
 * program's I/O too. */
static enum pcntr_doing use_of(long thread, uint64_t descriptor, bool writes)
{
    char path[96];
    char target[16] = {0};
    snprintf(path, sizeof path, "/proc/self/task/%ld/fd/%d", thread, (int)descriptor);
    syscall(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    bool is_pipe = strncmp(target, "pipe:", strlen("pipe:")) == 0;
    if (*target == '/' ? writes || strncmp(target, "/dev/", strlen("/dev/")) != 0 : writes && is_pipe)
        return PCNTR_DOING_FILE;
    return is_pipe || writes ? PCNTR_DOING_WAITING : PCNTR_DOING_SLEEPING;
}

int pcntr_open_activity(long thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%ld/syscall", thread);
    return pcntr_open(path, O_RDONLY);
}

enum pcntr_doing pcntr_activity_of(long thread, int file, struct pcntr_registers *registers)
{
    char line[256] = {0};
    int opened = file < 0 ? pcntr_open_activity(thread) : file;
    ssize_t size = pcntr_read_at(opened, 0, line, sizeof line - 1);
    if (file < 0 && opened >= 0)
        pcntr_close(opened);
    if (size <= 0)
        return PCNTR_DOING_NOTHING;
    if (*line == 'r')
        return PCNTR_DOING_RUNNING;
    char *next;
    long call = strtol(line, &next, 10);
    uint64_t arguments[ARGUMENTS] = {0};
    for (int at = 0; call != NO_SYSTEM_CALL && at < ARGUMENTS; at++)
        arguments[at] = strtoull(next, &next, 16);
    *registers = (struct pcntr_registers){.stack_pointer = strtoull(next, &next, 16)};
    registers->program_counter = strtoull(next, &next, 16);
    if (!registers->stack_pointer)
        return PCNTR_DOING_NOTHING;
    if (call == SYS_read || call == SYS_readv || call == SYS_write || call == SYS_writev)
        return use_of(thread, arguments[0], call == SYS_write || call == SYS_writev);
    if (is_among(call, file_calls, PCNTR_COUNT_OF(file_calls)))
        return PCNTR_DOING_FILE;
    return is_among(call, sleeping_calls, PCNTR_COUNT_OF(sleeping_calls)) ? PCNTR_DOING_SLEEPING : PCNTR_DOING_WAITING;
}

struct census {
    long besides;
    uint64_t enough;
    uint64_t busy;
};

static bool count_if_busy(const char *name, void *argument)
{
    struct census *census = argument;
    long thread = strtol(name, NULL, 10);
    if (thread != census->besides && pcntr_is_programs_thread(thread)) {
        enum pcntr_doing doing = pcntr_activity_of(thread, -1, &(struct pcntr_registers){0});
        census->busy += doing == PCNTR_DOING_RUNNING || doing == PCNTR_DOING_FILE;
    }
    return census->busy >= census->enough;
}

uint64_t pcntr_count_busy_threads(long besides, uint64_t enough)
{
    struct census census = {besides, enough, 0};
    pcntr_search_directory("/proc/self/task", count_if_busy, &census);
    return census.busy;
}

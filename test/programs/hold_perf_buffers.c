/* hold_perf_buffers COMMAND...: runs it while this user has no allowance for perf's buffers left. */
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "check.h"

int main(int argc, char **argv)
{
    char text[32] = {0};
    FILE *file = fopen("/proc/sys/kernel/perf_event_mlock_kb", "r");
    CHECK(argc > 1 && file && fgets(text, sizeof text, file));
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    while (size < (size_t)(number(text) * 1024 * sysconf(_SC_NPROCESSORS_ONLN)))
        size *= 2;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .disabled = 1, .exclude_kernel = 1};
    int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    CHECK(mmap(NULL, size + (size_t)sysconf(_SC_PAGESIZE), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0) != MAP_FAILED);
    int status;
    if (fork() == 0)
        _Exit(execvp(argv[1], argv + 1));
    CHECK(wait(&status) > 0);
    return status != 0;
}

/* Preloaded, it does to pcntr's files what $FAULT says, as "DEED SUFFIX COUNT". The deed befalls the COUNTth call of
 * its kind on a file whose name has that suffix. append, overwrite   only the start is written, and nothing ever after:
 * all that a PE killed in mid-write leaves close               it fails with a full quota, as on NFS */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ARGUMENTS = 6, CUT_BYTES = 12 };

static bool is_dead;

static bool is_in_file_thread(void)
{
    char thread[16];
    return prctl(PR_GET_NAME, thread) == 0 && strcmp(thread, "pcntr-files") == 0;
}

static bool strikes(const char *deed, long descriptor)
{
    static long calls;
    char link[64], path[PATH_MAX] = "", wanted[16], suffix[32], count[16];
    const char *fault = getenv("FAULT");
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", (int)descriptor);
    if (!fault || sscanf(fault, "%15s %31s %15s", wanted, suffix, count) != 3 || strcmp(wanted, deed) != 0)
        return false;
    return readlink(link, path, sizeof path - 1) > (ssize_t)strlen(suffix) &&
           strcmp(path + strlen(path) - strlen(suffix), suffix) == 0 && ++calls == strtol(count, NULL, 10);
}

/* It reads all of its arguments, as the C library's does, whatever the call has. */
long syscall(long number, ...)
{
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long word[ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int at = 0; at < ARGUMENTS; at++)
        word[at] = va_arg(arguments, long);
    va_end(arguments);
    if ((number == SYS_write || number == SYS_pwrite64) && is_in_file_thread()) {
        bool is_append = number == SYS_write;
        if (!is_dead && strikes(is_append ? "append" : "overwrite", word[0])) {
            /* An append stops inside its last row, and an overwrite just after the new version's number. */
            real(number, word[0], word[1], is_append ? word[2] - CUT_BYTES : 80, word[3]);
            is_dead = true;
        }
        if (is_dead)
            return word[2];
    }
    bool fails = number == SYS_close && is_in_file_thread() && strikes("close", word[0]);
    long result = real(number, word[0], word[1], word[2], word[3], word[4], word[5]);
    if (fails)
        errno = EDQUOT;
    return fails ? -1 : result;
}

#include "base/log.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <shmemx/pcntr_types.h>

#include "base/cell.h"

enum { MAX_WARNINGS = 48 };

struct pcntr_warning *pcntr_warnings;

/* Static, so that running out of memory can be reported too. */
static struct pcntr_warning store[MAX_WARNINGS];
static int stored;
static pthread_mutex_t store_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_known(const char *id)
{
    PCNTR_EACH (warning, pcntr_warnings)
        if (strcmp(warning->id, id) == 0)
            return true;
    return false;
}

void pcntr_warn(const char *id, const char *format, ...)
{
    if (is_known(id))
        return;
    pthread_mutex_lock(&store_lock);
    if (!is_known(id) && stored < MAX_WARNINGS) {
        struct pcntr_warning *warning = &store[stored++];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(warning->message, sizeof warning->message, format, arguments);
        va_end(arguments);
        /* A value quoted from the user must not turn one warning into several lines. */
        for (char *at = warning->message; *at; at++)
            if ((unsigned char)*at < ' ')
                *at = '?';
        snprintf(warning->id, sizeof warning->id, "%s", id);
        warning->next = pcntr_warnings;
        PCNTR_STORE(pcntr_warnings, warning);
    }
    pthread_mutex_unlock(&store_lock);
}

void pcntr_warn_out_of_memory(void)
{
    pcntr_warn("out-of-memory", "out of memory, so some operations are missing; leave each PE a few MB for pcntr");
}

static bool advance(struct pcntr_warning *warning, enum pcntr_announcement from, enum pcntr_announcement to)
{
    return __atomic_compare_exchange_n(&warning->announcement, &from, to, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

void pcntr_claim_warnings(bool (*is_our_turn)(const char *id))
{
    PCNTR_EACH (warning, pcntr_warnings)
        if (PCNTR_LOAD(warning->announcement) == PCNTR_UNCLAIMED)
            advance(warning, PCNTR_UNCLAIMED, is_our_turn(warning->id) ? PCNTR_TO_PRINT : PCNTR_SETTLED);
}

void pcntr_print_warnings(void)
{
    PCNTR_EACH (warning, pcntr_warnings)
        if (advance(warning, PCNTR_TO_PRINT, PCNTR_SETTLED))
            pcntr_print("pcntr: warning: %s\n", warning->message);
}

static struct stat first_stderr;
static bool had_stderr;

__attribute__((constructor)) static void remember_stderr(void)
{
    had_stderr = fstat(STDERR_FILENO, &first_stderr) == 0;
}

/* A program can close standard error, and then open a data file that gets the same number. */
static bool stderr_is_unchanged(void)
{
    struct stat now;
    return had_stderr && fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

/* Writing to a pipe that nobody reads, or past the limit on a file's size, raises a signal that would end the job. */
static void write_without_signals(const char *line)
{
    sigset_t blocked;
    sigset_t previous;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    if (TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, strlen(line))) < 0 && (errno == EPIPE || errno == EFBIG))
        sigtimedwait(&blocked, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void pcntr_print(const char *format, ...)
{
    int program_errno = errno;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (stderr_is_unchanged())
        write_without_signals(line);
    errno = program_errno;
}

const char *pcntr_errno_text(int error)
{
    /* The C locale is a static object in libc, so there is nothing to free. */
    locale_t english = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return english ? strerror_l(error, english) : strerror(error);
}

const char *pcntr_strerror(int code)
{
    switch (code) {
    case PCNTR_SUCCESS:
        return "success";
    case PCNTR_EINVAL:
        return "invalid argument";
    case PCNTR_ECONTEXT:
        return "not a live context or window";
    case PCNTR_EUNKNOWN:
        return "nothing supplies this counter";
    case PCNTR_ESTATE:
        return "not initialized, disabled, or called out of order";
    case PCNTR_ENOMEM:
        return "out of memory, or at a limit";
    default:
        return "not a pcntr error code";
    }
}

#include "base/file_thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cell.h"
#include "base/clock.h"

/* From Linux 5.9, whose headers the build may lack. The call has this number on all processors that MPI runs on. */
enum { CLOSE_RANGE_CALL = 436, AFTER_UNSHARING = 2 };

/* In the program's table, a number that the program's own files are unlikely to reach. */
enum { HIGH_DESCRIPTOR = 900 };

static pthread_mutex_t callers_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static bool is_running;
static sem_t asked, answered;
static void (*next_task)(void *); /* NULL ends the thread */
static void *next_argument;
static uint64_t cpu_ns;
static PCNTR_THREAD_LOCAL bool has_own_table;

/* Before Linux 5.9 the new table starts as a full copy, which would keep the program's pipes and sockets open. */
static bool unshare_and_close(void)
{
    static const char *const own_descriptors = "/proc/thread-self/fd";
    if (access(own_descriptors, R_OK) != 0 || unshare(CLONE_FILES) != 0)
        return false;
    /* The listing needs a free number. */
    pcntr_close(STDIN_FILENO);
    DIR *listing = opendir(own_descriptors);
    if (!listing)
        return true;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        long descriptor = strtol(entry->d_name, NULL, 10);
        if (descriptor != STDIN_FILENO)
            pcntr_close((int)descriptor);
    }
    closedir(listing);
    return true;
}

static void take_own_table(void)
{
    has_own_table = syscall(CLOSE_RANGE_CALL, 0U, ~0U, AFTER_UNSHARING) == 0 || unshare_and_close();
    /* Nothing can be written to these, so a message of the C library's cannot land in a file of the run. */
    for (int stream = STDIN_FILENO; has_own_table && stream <= STDERR_FILENO; stream++)
        pcntr_open("/", O_PATH);
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *serve(void *unused)
{
    prctl(PR_SET_NAME, "pcntr-files");
    take_own_table();
    for (wait_for(&asked); next_task; wait_for(&asked)) {
        next_task(next_argument);
        PCNTR_STORE(cpu_ns, pcntr_clock(CLOCK_THREAD_CPUTIME_ID));
        sem_post(&answered);
    }
    return unused;
}

int pcntr_create_thread(pthread_t *created, void *(*run)(void *))
{
    /* A new thread inherits the signal mask. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(created, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}

void pcntr_in_file_thread(void (*task)(void *argument), void *argument)
{
    pthread_mutex_lock(&callers_lock);
    if (!is_running) {
        sem_init(&asked, 0, 0);
        sem_init(&answered, 0, 0);
        is_running = pcntr_create_thread(&thread, serve) == 0;
    }
    if (is_running) {
        next_task = task;
        next_argument = argument;
        sem_post(&asked);
        wait_for(&answered);
    } else {
        task(argument);
    }
    pthread_mutex_unlock(&callers_lock);
}

void pcntr_end_file_thread(void)
{
    pthread_mutex_lock(&callers_lock);
    if (is_running) {
        next_task = NULL;
        sem_post(&asked);
        pthread_join(thread, NULL);
    }
    is_running = false;
    PCNTR_STORE(cpu_ns, 0);
    pthread_mutex_unlock(&callers_lock);
}

uint64_t pcntr_file_thread_cpu_ns(void)
{
    return PCNTR_LOAD(cpu_ns);
}

bool pcntr_may_keep_files_open(void)
{
    return has_own_table;
}

/* The kernel gives out the lowest free number, and the program may still print to a stream that it has closed. */
static bool standard_streams_are_open(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (syscall(SYS_fcntl, stream, F_GETFD) < 0)
            return false;
    return true;
}

int pcntr_open(const char *path, int flags)
{
    if (!has_own_table && !standard_streams_are_open())
        return -1;
    int lowest = (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666);
    int high = has_own_table || lowest < 0 ? -1 : (int)syscall(SYS_fcntl, lowest, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0)
        return lowest;
    pcntr_close(lowest);
    return high;
}

bool pcntr_close(int descriptor)
{
    return syscall(SYS_close, descriptor) == 0;
}

DIR *pcntr_open_directory(const char *path)
{
    int descriptor = pcntr_open(path, O_RDONLY | O_DIRECTORY);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (descriptor >= 0 && !listing)
        pcntr_close(descriptor);
    return listing;
}

bool pcntr_truncate(int descriptor, off_t size)
{
    return syscall(SYS_ftruncate, descriptor, size) == 0;
}

bool pcntr_write_at(int descriptor, off_t *offset, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = syscall(SYS_pwrite64, descriptor, bytes, size, *offset);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        bytes += written;
        size -= (size_t)written;
        *offset += written;
    }
    return true;
}

static bool write_at_end(int descriptor, const char *bytes, size_t size)
{
    ssize_t written = TEMP_FAILURE_RETRY(syscall(SYS_write, descriptor, bytes, size));
    /* A short write gives no reason, and the next one does. */
    if (written >= 0 && (size_t)written < size && syscall(SYS_write, descriptor, "\n", 1) >= 0)
        errno = ENOSPC;
    return written >= 0 && (size_t)written == size;
}

bool pcntr_append(int descriptor, const char *bytes, size_t size, off_t *offset)
{
    /* The flag is set for this write alone, because Linux applies it to pwrite too. */
    bool written = syscall(SYS_fcntl, descriptor, F_SETFL, O_APPEND) == 0 && write_at_end(descriptor, bytes, size);
    *offset = syscall(SYS_lseek, descriptor, (off_t)0, SEEK_CUR) - (off_t)size;
    return syscall(SYS_fcntl, descriptor, F_SETFL, 0) == 0 && written;
}

ssize_t pcntr_read_at(int descriptor, off_t offset, char *bytes, size_t size)
{
    return syscall(SYS_pread64, descriptor, bytes, size, offset);
}

size_t pcntr_read_small_file(const char *path, char *content, size_t capacity)
{
    int file = pcntr_open(path, O_RDONLY | O_NONBLOCK);
    ssize_t size = file < 0 ? 0 : syscall(SYS_read, file, content, capacity - 1);
    if (file >= 0)
        pcntr_close(file);
    size = size > 0 ? size : 0;
    content[size] = '\0';
    return (size_t)size;
}

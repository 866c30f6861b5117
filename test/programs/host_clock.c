/* Preloaded by test/hosts, which defines OFFSET, DRIFT_PPM, STEP and STEP_AT in seconds, and BEGAN on the true clock.
 * It gives the host node2 a wrong clock. Drift changes both clocks, as a crystal's does; the rest only the real-time
 * one. CLOCK_TAI stays true, for a program that needs one clock on all hosts. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#ifndef BEGAN
enum { OFFSET, DRIFT_PPM, STEP, STEP_AT, BEGAN };
#endif

enum { SECOND = 1000000000 };

#define REAL(name)                                                                                                     \
    static __typeof__(name) *real;                                                                                     \
    if (!real)                                                                                                         \
    real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

static bool is_wrong;

__attribute__((constructor)) static void find_host(void)
{
    struct utsname names;
    is_wrong = uname(&names) == 0 && strcmp(names.nodename, "node2") == 0;
}

static int true_time(clockid_t clock, struct timespec *time)
{
    REAL(clock_gettime);
    return real(clock, time);
}

static struct timespec moved(struct timespec time, bool is_real_time, int sign)
{
    struct timespec now;
    true_time(CLOCK_REALTIME, &now);
    double age = ((double)now.tv_sec - (BEGAN)) + (double)now.tv_nsec / SECOND;
    double ahead = age * (DRIFT_PPM) / 1e6 + (is_real_time ? (OFFSET) + (age > (STEP_AT)) * (STEP) : 0);
    long long ns = time.tv_sec * (long long)SECOND + time.tv_nsec + (long long)(sign * ahead * SECOND);
    return (struct timespec){ns / SECOND, ns % SECOND};
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = true_time(clock, time);
    if (is_wrong && result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC))
        *time = moved(*time, clock == CLOCK_REALTIME, 1);
    return result;
}

/* The kernel waits by the true clocks. No host has been up for 30 years, so a later deadline is a real-time one. */
static struct timespec true_deadline(const struct timespec *deadline)
{
    return is_wrong ? moved(*deadline, deadline->tv_sec > SECOND, -1) : *deadline;
}

#define WAIT_UNTIL(deadline, name, ...)                                                                                \
    REAL(name);                                                                                                        \
    struct timespec until = true_deadline(deadline);                                                                   \
    return real(__VA_ARGS__, &until)

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline)
{
    WAIT_UNTIL(deadline, pthread_cond_timedwait, condition, mutex);
}

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    WAIT_UNTIL(deadline, pthread_mutex_timedlock, mutex);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
    WAIT_UNTIL(deadline, sem_timedwait, semaphore);
}

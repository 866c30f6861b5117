/* fabric_cost STYLE [count]: the nanoseconds that the tap adds to an 8-byte write, its completion and its arrival.
 * An endpoint opened before MPI_Init is not tapped, so one process can time a bare and a tapped one in turns. Each
 * writes to itself, so neither the scheduler nor another core affects the time. test/programs/fabric_link.h has the
 * styles. With `count`, for callgrind, it calls counted_writes on a bare endpoint, a tapped one, and one with a long
 * history. */
#include <mpi.h>
#include <pthread.h>

#include "fabric_link.h"

enum { BURST = 16, BURSTS = 32, TURNS = 2001, PAST_THREADS = 2000, PAST_ENDPOINTS = 100 };

static void open_to_self(struct link *link, const char *style)
{
    struct card card = open_link(link, style, FI_PROGRESS_MANUAL, FI_THREAD_DOMAIN, FI_RMA);
    meet(link, &card);
}

static double time_writes(struct link *link)
{
    static const long value;
    double start = seconds_now();
    for (int burst = 0; burst < BURSTS; burst++) {
        for (int write = 0; write < BURST; write++)
            ISSUE(link, 0, fi_write(link->sender, &value, 8, NULL, link->peer, link->address, link->key, NULL));
        complete(link);
    }
    return 1e9 * (seconds_now() - start) / (BURST * BURSTS);
}

/* Not static, so that the compiler keeps it under this name. */
__attribute__((noinline)) void counted_writes(struct link *link)
{
    for (int turn = 0; turn < 8; turn++)
        time_writes(link);
}

static void *write_once(void *argument)
{
    struct link *link = argument;
    ISSUE(link, 0, fi_write(link->sender, link->memory, 8, NULL, link->peer, link->address, link->key, NULL));
    complete(link);
    return NULL;
}

static void make_history(struct link *link)
{
    for (int index = 0; index < PAST_THREADS; index++) {
        pthread_t thread;
        OK(pthread_create(&thread, NULL, write_once, link));
        OK(pthread_join(thread, NULL));
    }
    for (int index = 0; index < PAST_ENDPOINTS; index++) {
        struct link past;
        open_to_self(&past, link->style);
        write_once(&past);
        close_link(&past);
    }
}

static void count_instructions(struct link *bare, struct link *tapped)
{
    static struct link old;
    open_to_self(&old, tapped->style);
    struct link *links[] = {bare, tapped, &old};
    for (int index = 0; index < 3; index++) {
        if (links[index] == &old)
            make_history(&old);
        time_writes(links[index]);
        counted_writes(links[index]);
    }
    close_link(&old);
}

static int by_value(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static double median(double *values)
{
    qsort(values, TURNS, sizeof *values, by_value);
    return values[TURNS / 2];
}

static void compare_times(struct link *bare, struct link *tapped)
{
    static double bare_ns[TURNS], added_ns[TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        bare_ns[turn] = time_writes(bare);
        added_ns[turn] = time_writes(tapped) - bare_ns[turn];
    }
    double before = median(bare_ns), added = median(added_ns);
    printf("bare %6.1f ns  added %5.1f ns  ratio %.3f\n", before, added, (before + added) / before);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 || argc == 3);
    static struct link bare, tapped;
    open_to_self(&bare, argv[1]);
    MPI_Init(&argc, &argv);
    open_to_self(&tapped, argv[1]);
    (argc == 3 ? count_instructions : compare_times)(&bare, &tapped);
    close_link(&bare);
    close_link(&tapped);
    MPI_Finalize();
    return 0;
}

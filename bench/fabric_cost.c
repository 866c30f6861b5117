/* fabric_cost STYLE: the nanoseconds that the tap adds to an 8-byte write, its completion and its arrival.
 * An endpoint opened before MPI_Init is not tapped, so one process can time a bare and a tapped one in turns. Each
 * writes to itself, which leaves out the scheduler and the other core. test/programs/fabric_link.h has the styles. */
#include <mpi.h>

#include "fabric_link.h"

enum { BURST = 16, BURSTS = 32, TURNS = 2001 };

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

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    static struct link bare, tapped;
    static double bare_ns[TURNS], added_ns[TURNS];
    open_to_self(&bare, argv[1]);
    MPI_Init(&argc, &argv);
    open_to_self(&tapped, argv[1]);
    for (int turn = 0; turn < TURNS; turn++) {
        bare_ns[turn] = time_writes(&bare);
        added_ns[turn] = time_writes(&tapped) - bare_ns[turn];
    }
    double before = median(bare_ns), added = median(added_ns);
    printf("bare %6.1f ns  added %5.1f ns  ratio %.3f\n", before, added, (before + added) / before);
    close_link(&bare);
    close_link(&tapped);
    MPI_Finalize();
    return 0;
}

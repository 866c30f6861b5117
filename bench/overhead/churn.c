/* usage: churn ROUNDS [PHASES]
 * The ranks keep making, using and freeing communicators and windows, in phases that change. Rank 0 prints its resident
 * memory in kB after a tenth of the rounds and after the last, the part of that which it shares with no other process,
 * and its peak. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NULL in a bare run. */
int pcntr_phase_begin(const char *name) __attribute__((weak));
int pcntr_phase_end(void) __attribute__((weak));

static void print_status(const char *label, const char *field)
{
    char line[128];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            printf("%s %ld\n", label, strtol(line + strlen(field), NULL, 10));
    if (status)
        fclose(status);
    fflush(stdout);
}

static void use_window(MPI_Comm communicator, int other)
{
    long *inbox;
    long word = 1;
    MPI_Win window;
    MPI_Win_allocate(sizeof word, sizeof word, MPI_INFO_NULL, communicator, &inbox, &window);
    MPI_Win_lock_all(0, window);
    MPI_Put(&word, 1, MPI_LONG, other, 0, 1, MPI_LONG, window);
    MPI_Win_flush(other, window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void use_communicators(int rank, int ranks)
{
    long sent = 1;
    long received;
    int next = (rank + 1) % ranks;
    int previous = (rank + ranks - 1) % ranks;
    MPI_Comm copy;
    MPI_Comm part;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_split(copy, 0, rank, &part);
    MPI_Sendrecv(&sent, 1, MPI_LONG, next, 0, &received, 1, MPI_LONG, previous, 0, part, MPI_STATUS_IGNORE);
    MPI_Allreduce(&sent, &received, 1, MPI_LONG, MPI_SUM, part);
    use_window(part, next);
    MPI_Comm_free(&part);
    MPI_Comm_free(&copy);
}

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    long phases = argc > 2 ? strtol(argv[2], NULL, 10) : 8;
    if (rounds < 10 || phases < 1) {
        fprintf(stderr, "usage: churn ROUNDS [PHASES], with at least 10 rounds and one phase\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    for (long round = 1; round <= rounds; round++) {
        char phase[32];
        snprintf(phase, sizeof phase, "step %ld", round % phases);
        if (pcntr_phase_begin)
            pcntr_phase_begin(phase);
        use_communicators(rank, ranks);
        if (pcntr_phase_end)
            pcntr_phase_end();
        if (rank == 0 && round == rounds / 10)
            print_status("rss-early", "VmRSS:");
    }
    if (rank == 0) {
        print_status("rss-late", "VmRSS:");
        print_status("private", "RssAnon:");
    }
    /* pcntr's last write is its largest. */
    MPI_Finalize();
    if (rank == 0)
        print_status("memory", "VmHWM:");
    return 0;
}

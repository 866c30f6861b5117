/* The benchmarks behind `pcntr calibrate`, which launches this program and fits the points that PE 0 prints. */
#include "runtime.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORD = 8, BURST = 64, OVERLAP_BYTES = 1 << 20 };

static const char *const transfer_names[TRANSFERS] = {"put", "get", "atomic", "fetching_atomic"};

struct plan {
    enum transfer transfer;
    size_t bytes;
    int count, peer;
    double work_seconds; /* spent outside the library between issuing and completing */
};

static void transfer_step(const void *argument)
{
    const struct plan *plan = argument;
    for (int i = 0; i < plan->count; i++)
        runtime_issue(plan->transfer, i * plan->bytes, plan->bytes, plan->peer);
    if (plan->work_seconds > 0) {
        double end = timing_now() + plan->work_seconds;
        while (timing_now() < end)
            continue;
    }
    runtime_complete(plan->peer);
}

static void print_point(const char *locality, const struct plan *plan, const char *aspect, double seconds)
{
    char name[64];
    snprintf(name, sizeof name, "%s%s", transfer_names[plan->transfer], aspect);
    timing_print(locality, name, (long)plan->bytes, seconds);
}

static void measure_transfer(const char *locality, enum transfer transfer, int peer)
{
    struct plan plan = {.transfer = transfer, .count = 1, .peer = peer};
    for (plan.bytes = WORD; plan.bytes <= runtime_largest(transfer); plan.bytes *= 2)
        print_point(locality, &plan, "", timing_measure(transfer_step, &plan, NULL));

    plan.bytes = WORD;
    plan.count = BURST;
    print_point(locality, &plan, ".gap", timing_measure(transfer_step, &plan, NULL) / BURST);
    if (transfer != PUT && transfer != GET)
        return;

    /* With work as long as the transfer itself, perfect overlap costs no more than either alone. */
    plan.bytes = OVERLAP_BYTES;
    plan.count = 1;
    plan.work_seconds = timing_measure(transfer_step, &plan, NULL);
    print_point(locality, &plan, ".alone", plan.work_seconds);
    print_point(locality, &plan, ".with_work", timing_measure(transfer_step, &plan, NULL));
}

static void measure_group(const struct group *group, int pe)
{
    if (group->size < 2)
        return;
    if (pe == 0) {
        runtime_open_epoch();
        for (int transfer = 0; transfer < TRANSFERS; transfer++)
            measure_transfer(group->locality, transfer, group->members[1]);
        runtime_close_epoch();
    }
    runtime_barrier();
    runtime_measure_synchronization(group);
}

/* FNV-1a of the name, which is also how a run's metadata tells hosts apart. */
static uint64_t host_hash(void)
{
    char name[256] = "";
    uint64_t hash = 0xcbf29ce484222325U;
    gethostname(name, sizeof name - 1);
    for (const char *c = name; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 0x100000001b3U;
    return hash;
}

static int measure_all(int pe, int pes)
{
    uint64_t *hosts = calloc(pes, sizeof *hosts);
    int *local = calloc(2 * (size_t)pes, sizeof *local);
    if (!hosts || !local) {
        fputs("pcntr calibrate: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    int *leaders = local + pes, local_count = 0, host_count = 0;
    runtime_gather(host_hash(), hosts);
    for (int peer = 0; peer < pes; peer++) {
        int seen = 0;
        while (seen < host_count && hosts[leaders[seen]] != hosts[peer])
            seen++;
        if (seen == host_count)
            leaders[host_count++] = peer;
        if (seen == 0)
            local[local_count++] = peer;
    }
    measure_group(&(struct group){"within_host", local, local_count, host_count == 1}, pe);
    measure_group(&(struct group){"between_hosts", leaders, host_count, true}, pe);
    free(hosts);
    free(local);
    return host_count;
}

int main(int argc, char **argv)
{
    double seconds_per_point = argc == 3 ? strtod(argv[1], NULL) : 0;
    if (!(seconds_per_point > 0)) {
        fputs("This program is run by `pcntr calibrate`. Arguments: SECONDS_PER_POINT allocate|create\n", stderr);
        return 2;
    }
    int pe, pes;
    char name[RUNTIME_NAME_SIZE];
    runtime_start(strcmp(argv[2], "allocate") == 0, &pe, &pes);
    runtime_name(name);
    timing_setup(seconds_per_point, pe == 0);
    int hosts = measure_all(pe, pes);
    if (pe == 0) {
        printf("pcntr-calibrate done %s %d %d %s\n", runtime_api, pes, hosts, name);
        fflush(stdout);
    }
    runtime_end();
    return EXIT_SUCCESS;
}

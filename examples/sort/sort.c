/* A bucket sort with eight variants of its key exchange and three schedules. docs/reference/study.md compares them. */
#include "../common/job.h"
#include "../common/options.h"
#include "../common/random.h"
#include "keys.h"

#include <shmemx/pcntr_collect.h>
#include <stdio.h>
#include <stdlib.h>

enum schedule { ROUND_ROBIN, INCAST, PERMUTED };
static const char *const schedule_names[] = {"round-robin", "incast", "permuted", NULL};

static const char *const variant_names[] = {"blocking",  "nb-put",       "nb-all",       "pipelined", "nb-put-2t",
                                            "nb-put-4t", "pipelined-2t", "pipelined-4t", NULL};
static const struct variant {
    enum method method;
    int threads;
} variants[] = {{BLOCKING, 1}, {NB_PUT, 1}, {NB_ALL, 1},    {PIPELINED, 1},
                {NB_PUT, 2},   {NB_PUT, 4}, {PIPELINED, 2}, {PIPELINED, 4}};

struct sort {
    struct variant variant;
    int key_count, round;
    int *order; /* the peers, as this PE visits them */
    uint32_t *keys, *outbox;
    struct bucket *by_peer, *by_lane;
    struct inbox *inbox;
    long long errors, checksum; /* of keys made, less keys received */
};

static int *visiting_order(enum schedule schedule)
{
    int pe = job_pe(), pes = job_pes();
    int *order = job_allocate(pes, sizeof *order);
    for (int i = 0; i < pes; i++)
        order[i] = schedule == ROUND_ROBIN ? (pe + 1 + i) % pes : i;
    if (schedule == PERMUTED)
        shuffle(order, pes, pe);
    return order;
}

static void send_lane(const struct sort *sort, int lane)
{
    int pes = job_pes(), count = 0;
    struct bucket *buckets = sort->by_lane + (size_t)lane * pes;
    for (int i = 0; i < pes; i++)
        if (sort->order[i] % sort->variant.threads == lane)
            buckets[count++] = sort->by_peer[sort->order[i]];
    exchange_send(sort->variant.method, lane, buckets, count);
}

/* Returns the time from the start of the exchange until every PE has its keys. */
static long long sort_once(struct sort *sort)
{
    struct inbox *inbox = sort->inbox;
    int threads = sort->variant.threads;
    keys_generate(sort->keys, sort->key_count, sort->round++);
    keys_partition(sort->keys, sort->key_count, sort->outbox, sort->by_peer);
    inbox->filled = 0;
    exchange_barrier();

    long long start = job_now_ns();
#pragma omp parallel for num_threads(threads) schedule(static, 1)
    for (int lane = 0; lane < threads; lane++)
        send_lane(sort, lane);
    exchange_barrier();
    long long elapsed = job_now_ns() - start;

    sort->errors += keys_sort(inbox->keys, inbox->filled);
    sort->errors += keys_out_of_order(inbox->keys, inbox->filled);
    sort->checksum += keys_checksum(sort->keys, sort->key_count) - keys_checksum(inbox->keys, inbox->filled);
    return elapsed;
}

static int compare_times(const void *left, const void *right)
{
    long long a = *(const long long *)left, b = *(const long long *)right;
    return (a > b) - (a < b);
}

/* Returns the median time of the exchange. */
static long long run_phase(struct sort *sort, const char *name, int rounds)
{
    long long *times = job_allocate(rounds, sizeof *times);
    pcntr_phase_begin(name);
    for (int i = 0; i < rounds; i++)
        times[i] = sort_once(sort);
    pcntr_phase_end();
    qsort(times, rounds, sizeof *times, compare_times);
    long long median = times[rounds / 2];
    free(times);
    return median;
}

int main(int argc, char **argv)
{
    int variant = 0, schedule = ROUND_ROBIN, keys = 1 << 18, warmup = 2, trials = 20;
    options_parse(argc, argv,
                  (struct option_spec[]){{"--variant", &variant, .choices = variant_names},
                                         {"--schedule", &schedule, .choices = schedule_names},
                                         {"--keys", &keys, 1, 1 << 28, NULL},
                                         {"--warmup", &warmup, 0, 1000000, NULL},
                                         {"--trials", &trials, 1, 1000000, NULL},
                                         {0}});
    struct sort sort = {.variant = variants[variant], .key_count = keys};
    if (!job_start(sort.variant.threads > 1))
        job_refuse("%s needs a library that several threads may call at once", variant_names[variant]);

    /* A PE receives `keys` on average, and this is over 30 standard deviations more. */
    sort.inbox = exchange_open(sort.variant.method, sort.variant.threads, keys + keys / 4 + 1024);
    sort.order = visiting_order(schedule);
    sort.keys = job_allocate(keys, sizeof *sort.keys);
    sort.outbox = job_allocate(keys, sizeof *sort.outbox);
    sort.by_peer = job_allocate(job_pes(), sizeof *sort.by_peer);
    sort.by_lane = job_allocate(job_pes(), MAX_LANES * sizeof *sort.by_lane);

    run_phase(&sort, "warm-up", warmup);
    long long start = job_now_ns();
    long long exchange_ns = run_phase(&sort, "trial", trials);
    long long round_ns = (job_now_ns() - start) / trials;

    exchange_close();
    free(sort.order);
    free(sort.keys);
    free(sort.outbox);
    free(sort.by_peer);
    free(sort.by_lane);

    if (job_pe() == 0)
        printf("sort variant=%s schedule=%s keys=%d trials=%d", variant_names[variant], schedule_names[schedule], keys,
               trials);
    job_print_time("exchange", exchange_ns);
    job_print_time("round", round_ns);
    return job_verdict(sort.errors + (job_reduce(JOB_SUM, sort.checksum) != 0));
}

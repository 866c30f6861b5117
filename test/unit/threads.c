/* Threads that count, complete, make contexts, change phase and subscribe, all at once under the real collector. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

#include <shmemx/pcntr_collect.h>

#include "core/ledger.h"

enum { THREADS = 4, ROUNDS = 400, BATCH = 50, SHARED_WINDOW = 1, SHARED_CONTEXT = 2, FIRST_OWN = 16 };

static uint64_t samples_heard;

static void hear(const pcntr_event_t *event, void *unused)
{
    (void)unused;
    pcntr_counters_t later;
    if (pcntr_context_read(event->handle, PCNTR_LAYER_CALL, &later) == PCNTR_SUCCESS &&
        later.issued_write >= event->counters->issued_write)
        __atomic_fetch_add(&samples_heard, 1, __ATOMIC_RELAXED);
}

static void *work(void *argument)
{
    uintptr_t own = FIRST_OWN + (uintptr_t)argument;
    uint64_t random = own;
    for (int round = 0; round < ROUNDS; round++) {
        pcntr_subscription_t subscription = 0;
        pcntr_subscribe(PCNTR_EVENT_SAMPLE, SHARED_WINDOW, hear, NULL, &subscription);
        open_context(own, PCNTR_WIN, false);
        pcntr_phase_begin(round % 2 ? "odd" : "even");
        for (int put = 0; put < BATCH; put++) {
            int rank = (int)random_below(&random, PES);
            issue(SHARED_WINDOW, rank, PCNTR_WRITE, 8);
            issue(own, rank, PCNTR_READ, 8);
            pcntr_add(&issue(SHARED_CONTEXT, rank, PCNTR_WRITE, 8).shard->deferred[PCNTR_WRITE], 1);
            if (put % 8 == 0)
                pcntr_complete_rank(context_of(SHARED_WINDOW), rank, PCNTR_AT_ORIGIN);
        }
        pcntr_complete_window(context_of(SHARED_WINDOW), PCNTR_AT_TARGET);
        pcntr_complete_quiet(context_of(SHARED_CONTEXT));
        pcntr_phase_end();
        close_context(own);
        pcntr_unsubscribe(subscription);
    }
    return NULL;
}

static void add_up(const struct pcntr_ledger_row *row, void *sum)
{
    *(uint64_t *)sum += row->traffic[PCNTR_WRITE].operations + row->traffic[PCNTR_READ].operations;
}

static void check_samples(void)
{
    char row[512];
    uint64_t time = 0, issued = 0, rows = 0;
    FILE *samples = open_samples();
    while (fgets(row, sizeof row, samples)) {
        assert_true(cell(row, 0) >= time);
        time = cell(row, 0);
        assert_in_range(cell(row, 4) - cell(row, 5), 0, THREADS * BATCH);
        if (strstr(row, ",win:1,")) {
            assert_true(cell(row, 4) >= issued);
            issued = cell(row, 4);
            rows++;
        }
    }
    fclose(samples);
    assert_int_equal(issued, THREADS * ROUNDS * BATCH);
    assert_true(rows > 10);
}

static void nothing_is_lost_or_seen_out_of_order(void **unused)
{
    (void)unused;
    open_context(SHARED_WINDOW, PCNTR_WIN, true);
    open_context(SHARED_CONTEXT, PCNTR_CTX, true);
    assert_int_equal(pcntr_subscribe(PCNTR_EVENT_SAMPLE, SHARED_WINDOW, hear, NULL, NULL), PCNTR_SUCCESS);
    assert_int_equal(start_collect(), PCNTR_SUCCESS);
    pthread_t threads[THREADS];
    for (uintptr_t thread = 0; thread < THREADS; thread++)
        assert_int_equal(pthread_create(&threads[thread], NULL, work, (void *)thread), 0);
    for (int thread = 0; thread < THREADS; thread++)
        pthread_join(threads[thread], NULL);
    assert_int_equal(stop_collect(), PCNTR_SUCCESS);

    for (uintptr_t handle = SHARED_WINDOW; handle <= SHARED_CONTEXT; handle++) {
        pcntr_counters_t counters = counters_of(handle);
        assert_int_equal(counters.issued_write, THREADS * ROUNDS * BATCH);
        assert_int_equal(counters.completed_write, counters.issued_write);
        assert_int_equal(counters.delivered_write, counters.issued_write);
    }
    uint64_t operations = 0;
    pcntr_lock();
    pcntr_ledger_visit(add_up, &operations);
    pcntr_unlock();
    assert_int_equal(operations, 3 * THREADS * ROUNDS * BATCH);
    assert_true(PCNTR_LOAD(samples_heard) > 0);
    check_samples();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_is_lost_or_seen_out_of_order)};
    setenv("PCNTR_INTERVAL", "20us", 1);
    begin_pe();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    end_pe();
    return failed;
}

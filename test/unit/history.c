/* What a flush or a phase boundary has to walk does not grow with the past, and no count is lost for that. */
#include "support.h"

#include <shmemx/pcntr_collect.h>

#include "core/ledger.h"
#include "core/phase.h"

enum { WINDOW = 0x1000, THREADS = 20, WINDOWS = 50, ROUNDS = 40 };

static pthread_barrier_t all_have_put;

static void flush(uintptr_t handle, enum pcntr_reach reach)
{
    pcntr_complete_window(context_of(handle), reach);
}

static void *put_and_exit(void *unused)
{
    issue(WINDOW, 3, PCNTR_WRITE, 8);
    pthread_barrier_wait(&all_have_put);
    return unused;
}

static void run_threads(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_have_put, NULL, THREADS);
    for (int at = 0; at < THREADS; at++)
        assert_int_equal(pthread_create(&threads[at], NULL, put_and_exit, NULL), 0);
    for (int at = 0; at < THREADS; at++)
        pthread_join(threads[at], NULL);
    pthread_barrier_destroy(&all_have_put);
}

static int working_shards(enum pcntr_reach reach)
{
    int count = 0;
    PCNTR_EACH_WORKING (shard, context_of(WINDOW), reach)
        count++;
    return count;
}

static void assert_writes(uintptr_t handle, uint64_t issued, uint64_t completed, uint64_t delivered)
{
    pcntr_counters_t counters = counters_of(handle);
    assert_int_equal(counters.issued_write, issued);
    assert_int_equal(counters.bytes_written, 8 * issued);
    assert_int_equal(counters.completed_write, completed);
    assert_int_equal(counters.delivered_write, delivered);
}

static void threads_that_exited_leave_the_flush(void **unused)
{
    (void)unused;
    open_context(WINDOW, PCNTR_WIN, true);
    context_of(WINDOW);
    /* The second round's threads take over the shards of the first. */
    for (uint64_t before = 0; before < 2 * THREADS; before += THREADS) {
        run_threads();
        pcntr_complete_rank(context_of(WINDOW), 4, PCNTR_AT_TARGET);
        assert_writes(WINDOW, before + THREADS, before, before);
        pcntr_complete_rank(context_of(WINDOW), 3, PCNTR_AT_ORIGIN);
        assert_writes(WINDOW, before + THREADS, before + THREADS, before);
        assert_int_equal(working_shards(PCNTR_AT_ORIGIN), 1);
        flush(WINDOW, PCNTR_AT_TARGET);
        assert_writes(WINDOW, before + THREADS, before + THREADS, before + THREADS);
        assert_int_equal(working_shards(PCNTR_AT_TARGET), 1);
    }
    close_context(WINDOW);
}

static void idle_peers_leave_the_flush_and_are_still_delivered(void **unused)
{
    (void)unused;
    for (int concurrent = 0; concurrent < 2; concurrent++) {
        open_context(WINDOW, PCNTR_WIN, concurrent);
        struct pcntr_shard *shard = NULL;
        for (int put = 0; put < PES + ROUNDS; put++) {
            shard = issue(WINDOW, put < PES ? put : 0, PCNTR_WRITE, 8).shard;
            if (put >= PES)
                flush(WINDOW, PCNTR_AT_ORIGIN);
        }
        assert_int_equal(shard->lists[PCNTR_OPEN].size, 1);
        assert_writes(WINDOW, PES + ROUNDS, PES + ROUNDS, 0);
        flush(WINDOW, PCNTR_AT_TARGET);
        assert_writes(WINDOW, PES + ROUNDS, PES + ROUNDS, PES + ROUNDS);
        assert_int_equal(shard->lists[PCNTR_UNDELIVERED].size, 0);
        close_context(WINDOW);
    }
}

static uint64_t booked[PCNTR_MAX_PHASES];

static void add_to_phase(const struct pcntr_ledger_row *row, void *unused)
{
    (void)unused;
    booked[row->phase] += row->traffic[PCNTR_WRITE].operations;
}

static int awake_contexts(void)
{
    int count = 0;
    for (const struct pcntr_context *context = pcntr_awake_contexts; context; context = context->next_awake)
        count++;
    return count;
}

/* From one site, as in a loop, so that the fast path moves from context to context. */
static uint32_t put_in_phase(const char *name, int contexts, int peers)
{
    assert_int_equal(pcntr_phase_begin(name), PCNTR_SUCCESS);
    uint32_t phase = pcntr_current_phase;
    for (volatile int put = 0; put < contexts * peers; put++)
        pcntr_add(&issue(WINDOW + (uintptr_t)(put % contexts), put / contexts, PCNTR_WRITE, 8).shard->returned[0], 1);
    assert_int_equal(pcntr_phase_end(), PCNTR_SUCCESS);
    return phase;
}

static void idle_contexts_and_peers_leave_the_boundary(void **unused)
{
    (void)unused;
    for (uintptr_t at = 0; at < WINDOWS; at++)
        open_context(WINDOW + at, PCNTR_CTX, false);
    uint32_t first = put_in_phase("first", WINDOWS, PES);
    uint32_t step = 0;
    for (int round = 0; round < ROUNDS; round++)
        step = put_in_phase("step", 1, 1);
    assert_int_equal(awake_contexts(), 1);
    assert_int_equal(context_of(WINDOW)->shards->lists[PCNTR_OPEN].size, 1);
    uint32_t last = put_in_phase("last", WINDOWS, PES);
    pcntr_ledger_visit(add_to_phase, NULL);
    assert_int_equal(booked[first], WINDOWS * PES);
    assert_int_equal(booked[step], ROUNDS);
    assert_int_equal(booked[last], WINDOWS * PES);
    for (uintptr_t at = 0; at < WINDOWS; at++)
        close_context(WINDOW + at);
}

static void completing_wakes_a_window(void **unused)
{
    (void)unused;
    open_context(WINDOW, PCNTR_WIN, false);
    struct pcntr_route route = issue(WINDOW, 1, PCNTR_READ, 8);
    struct pcntr_ticket ticket = pcntr_ticket_of(route.shard, route.peer, PCNTR_READ);
    for (int by_request = 1; by_request >= 0; by_request--) {
        for (int round = 0; round < ROUNDS; round++)
            put_in_phase("idle", 0, 0);
        assert_int_equal(awake_contexts(), 0);
        if (by_request)
            pcntr_complete_ticket(&ticket);
        else
            flush(WINDOW, PCNTR_AT_TARGET);
        assert_int_equal(awake_contexts(), 1);
    }
    close_context(WINDOW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_exited_leave_the_flush),
        cmocka_unit_test(idle_peers_leave_the_flush_and_are_still_delivered),
        cmocka_unit_test(idle_contexts_and_peers_leave_the_boundary),
        cmocka_unit_test(completing_wakes_a_window),
    };
    begin_pe();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    end_pe();
    return failed;
}

/* The call layer against a model that keeps every operation. */
#include "support.h"

enum { STEPS = 3000, SEEDS = 12, WINDOW = 0x1000 };

static struct operation {
    int rank;
    enum pcntr_direction direction;
    bool completed;
    bool delivered;
    bool has_request;
    struct pcntr_ticket ticket;
} operations[STEPS];

static int issued;

static void model_flush(int rank, enum pcntr_reach reach)
{
    for (struct operation *operation = operations; operation < operations + issued; operation++) {
        if (rank >= 0 && operation->rank != rank)
            continue;
        operation->completed = true;
        operation->delivered = operation->delivered || reach == PCNTR_AT_TARGET;
    }
}

static void take_step(uint64_t *random, int peers)
{
    int rank = (int)random_below(random, (uint64_t)peers) * (PES / peers);
    enum pcntr_reach reach = (enum pcntr_reach)random_below(random, 2);
    uint64_t choice = random_below(random, 100);
    if (choice < 70 || issued == 0) {
        enum pcntr_direction direction = (enum pcntr_direction)random_below(random, 2);
        struct pcntr_route route = issue(WINDOW, rank, direction, 8);
        operations[issued++] = (struct operation){.rank = rank,
                                                  .direction = direction,
                                                  .has_request = choice < 30,
                                                  .ticket = pcntr_ticket_of(route.shard, route.peer, direction)};
    } else if (choice < 90) {
        struct operation *operation = &operations[issued - 1 - (int)random_below(random, pcntr_min(issued, 40))];
        if (operation->has_request) {
            pcntr_complete_ticket(&operation->ticket);
            operation->completed = true;
            operation->has_request = false;
        }
    } else if (choice < 99) {
        pcntr_complete_rank(context_of(WINDOW), rank, reach);
        model_flush(rank, reach);
    } else {
        pcntr_complete_window(context_of(WINDOW), reach);
        model_flush(-1, reach);
    }
}

static void compare_with_model(uint64_t peaks[PCNTR_DIRECTIONS])
{
    uint64_t all[PCNTR_DIRECTIONS] = {0}, completed[PCNTR_DIRECTIONS] = {0}, delivered = 0;
    for (const struct operation *operation = operations; operation < operations + issued; operation++) {
        all[operation->direction]++;
        completed[operation->direction] += operation->completed;
        delivered += operation->delivered && operation->direction == PCNTR_WRITE;
    }
    pcntr_counters_t counters = counters_of(WINDOW);
    assert_int_equal(counters.issued_write, all[PCNTR_WRITE]);
    assert_int_equal(counters.issued_read, all[PCNTR_READ]);
    assert_int_equal(counters.completed_write, completed[PCNTR_WRITE]);
    assert_int_equal(counters.completed_read, completed[PCNTR_READ]);
    assert_int_equal(counters.delivered_write, delivered);
    assert_int_equal(counters.bytes_read, 8 * all[PCNTR_READ]);
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
        peaks[direction] = pcntr_max(peaks[direction], all[direction] - completed[direction]);
}

static void any_mix_of_flushes_and_requests_is_exact(void **unused)
{
    (void)unused;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed, peaks[PCNTR_DIRECTIONS] = {0};
        issued = 0;
        open_context(WINDOW, PCNTR_WIN, seed % 2);
        for (int step = 0; step < STEPS; step++) {
            take_step(&random, (int[]){1, 6, PES}[seed % 3]);
            compare_with_model(peaks);
        }
        struct pcntr_sample sample;
        pcntr_series_read(&context_of(WINDOW)->series, &sample, true);
        assert_memory_equal(sample.peak, peaks, sizeof peaks);
        close_context(WINDOW);
    }
}

static void a_request_that_outlives_its_window_completes_nothing(void **unused)
{
    (void)unused;
    open_context(WINDOW, PCNTR_WIN, false);
    struct pcntr_route route = issue(WINDOW, 1, PCNTR_WRITE, 8);
    struct pcntr_ticket ticket = pcntr_ticket_of(route.shard, route.peer, PCNTR_WRITE);
    close_context(WINDOW);
    open_context(WINDOW, PCNTR_WIN, false);
    issue(WINDOW, 1, PCNTR_WRITE, 8);
    pcntr_complete_ticket(&ticket);
    assert_int_equal(counters_of(WINDOW).completed_write, 0);
    close_context(WINDOW);
}

static void counters_wrap(void **unused)
{
    (void)unused;
    open_context(WINDOW, PCNTR_WIN, false);
    struct pcntr_route route = issue(WINDOW, 0, PCNTR_WRITE, UINT64_MAX);
    route.shard->quarters[0][PCNTR_WRITE].operations = route.shard->completed[PCNTR_WRITE] = UINT64_MAX;
    route.peer->traffic[PCNTR_WRITE].operations = route.peer->completed[PCNTR_WRITE] = UINT64_MAX;
    for (int put = 0; put < 3; put++)
        issue(WINDOW, 0, PCNTR_WRITE, 2);
    pcntr_counters_t counters = counters_of(WINDOW);
    assert_true(counters.issued_write == 2 && counters.completed_write == UINT64_MAX && counters.bytes_written == 5);
    pcntr_complete_rank(context_of(WINDOW), 0, PCNTR_AT_ORIGIN);
    assert_int_equal(counters_of(WINDOW).completed_write, 2);
    close_context(WINDOW);
}

static void the_order_of_peers_survives_long_runs_to_each(void **unused)
{
    (void)unused;
    open_context(WINDOW, PCNTR_WIN, false);
    static volatile int puts = PES * 5000;
    for (int put = 0; put < puts; put++)
        issue(WINDOW, (7 + put / 5000) % PES, PCNTR_WRITE, 24);
    const struct pcntr_site *site = pcntr_sites;
    assert_int_equal(pcntr_site_calls(site), puts);
    assert_int_equal(site->bytes, 24 * puts);
    assert_int_equal(site->transfers->order_size, PES);
    for (int at = 0; at < PES; at++)
        assert_int_equal(site->transfers->order[at], (7 + at) % PES);
    assert_in_range(site->transfers->sizes[5], puts * 0.97, puts);
    close_context(WINDOW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_mix_of_flushes_and_requests_is_exact),
        cmocka_unit_test(a_request_that_outlives_its_window_completes_nothing),
        cmocka_unit_test(counters_wrap),
        cmocka_unit_test(the_order_of_peers_survives_long_runs_to_each),
    };
    begin_pe();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    end_pe();
    return failed;
}

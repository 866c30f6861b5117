/* The collector's pace and output, on a clock that the test drives. */
#include "support.h"

#include <string.h>

#include "collector/sampler.h"
#include "collector/writer.h"
#include "core/settings.h"

enum { CONTEXTS = 3, SECONDS_IN_A_WEEK = 7 * 24 * 3600, BURST = 77 };

static void run_a_week(uint64_t *puts)
{
    struct pcntr_progress progress = {0};
    uint64_t ticks = 0;
    /* As fine as the collector ever runs at first; later, steps that are still far shorter than the budget allows. */
    for (uint64_t now = 0; now < SECONDS_IN_A_WEEK * PCNTR_SECOND; now += 100 * PCNTR_MICROSECOND + now / 8192) {
        for (uintptr_t window = 1; window <= CONTEXTS; window++)
            issue(window, (int)(ticks % PES), PCNTR_WRITE, 1 << 20);
        *puts += 1;
        for (int extra = 0; ticks == 100000 && extra < BURST - 1; extra++, *puts += 1)
            issue(1, 0, PCNTR_WRITE, 1 << 20);
        for (uintptr_t window = 1; window <= CONTEXTS; window++)
            pcntr_complete_window(context_of(window), PCNTR_AT_TARGET);
        pcntr_lock();
        pcntr_sampler_tick(now);
        if (++ticks % 1000 == 0)
            pcntr_write_run(&progress, now, false);
        pcntr_unlock();
    }
    pcntr_lock();
    pcntr_sampler_stop(SECONDS_IN_A_WEEK * PCNTR_SECOND);
    pcntr_write_run(&(struct pcntr_progress){.finished = true, .ended_by = "finalize"}, pcntr_sampler.ended_ns, true);
    pcntr_unlock();
}

static void a_busy_week_fits_and_keeps_totals_and_peaks(void **unused)
{
    (void)unused;
    for (uintptr_t window = 1; window <= CONTEXTS; window++)
        open_context(window, PCNTR_WIN, false);
    pcntr_lock();
    pcntr_sampler_start(0);
    pcntr_unlock();
    uint64_t puts = 0;
    run_a_week(&puts);
    print_message("a week took %llu bytes\n", (unsigned long long)output_bytes());
    assert_in_range(output_bytes(), pcntr_settings()->max_output / 4, pcntr_settings()->max_output);

    char row[512];
    uint64_t issued = 0, peak = 0, rows_in_last_half = 0;
    FILE *samples = open_samples();
    while (fgets(row, sizeof row, samples)) {
        if (!strstr(row, ",win:1,"))
            continue;
        issued = cell(row, 4);
        peak = pcntr_max(peak, cell(row, 13));
        rows_in_last_half += cell(row, 0) > SECONDS_IN_A_WEEK * PCNTR_SECOND / 2;
    }
    fclose(samples);
    assert_int_equal(issued, puts);
    assert_int_equal(peak, BURST);
    assert_true(rows_in_last_half >= 100);
}

static void no_length_of_run_exhausts_the_budget(void **unused)
{
    (void)unused;
    struct pcntr_budget budget = {.limit = 1000000, .set_aside = 100000, .spent = {630000, 225000}};
    for (uint64_t now = 1; now < UINT64_MAX / 4; now *= 3)
        for (int account = 0; account < PCNTR_ACCOUNTS; account++)
            assert_false(pcntr_budget_allows(&budget, account, now));
    assert_true(pcntr_budget_allows(&(struct pcntr_budget){.limit = 64000}, PCNTR_FOR_SAMPLES, 0));
}

static void the_auto_interval_follows_cost_and_age(void **unused)
{
    (void)unused;
    struct pcntr_load spare = {.cpu_ns_per_wakeup = 5000, .has_spare_core = true};
    struct pcntr_load shared = {.cpu_ns_per_wakeup = 50000};
    assert_int_equal(pcntr_auto_interval(spare, 0), 100 * PCNTR_MICROSECOND);
    assert_true(pcntr_auto_interval(spare, 10 * PCNTR_SECOND) > PCNTR_MILLISECOND);
    assert_true(pcntr_auto_interval(shared, 0) > 100 * shared.cpu_ns_per_wakeup);
    assert_int_equal(pcntr_auto_interval(shared, PCNTR_SECOND), 2 * pcntr_auto_interval(shared, 0));
}

static void pes_that_start_apart_and_differ_in_cost_wake_together(void **unused)
{
    (void)unused;
    const uint64_t early_start = UINT64_C(1798193603900642227), late_start = early_start + 1234567;
    for (uint64_t cost = 1000; cost < PCNTR_MILLISECOND; cost = cost * 4 / 3) {
        uint64_t now = 9973 * cost;
        uint64_t fine = pcntr_auto_interval((struct pcntr_load){.cpu_ns_per_wakeup = cost}, now);
        uint64_t coarse = pcntr_auto_interval((struct pcntr_load){.cpu_ns_per_wakeup = 3 * cost}, now);
        uint64_t deadline = pcntr_next_deadline(now, coarse, late_start);
        assert_in_range(deadline, now + 1, now + coarse);
        assert_int_equal(pcntr_next_deadline(deadline, coarse, late_start), deadline + coarse);
        uint64_t same_instant = deadline + late_start - early_start;
        assert_int_equal(pcntr_next_deadline(same_instant - fine, fine, early_start), same_instant);
    }
}

static void the_median_gap_is_within_two_percent(void **unused)
{
    (void)unused;
    for (uint64_t middle = 1000; middle < 1000 * PCNTR_SECOND; middle = middle * 7 / 3) {
        static struct pcntr_gaps gaps;
        memset(&gaps, 0, sizeof gaps);
        pcntr_gaps_add(&gaps, 0);
        pcntr_gaps_add(&gaps, middle);
        pcntr_gaps_add(&gaps, UINT64_MAX);
        assert_in_range(pcntr_gaps_median(&gaps), middle * 0.98, middle * 1.02);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_week_fits_and_keeps_totals_and_peaks),
        cmocka_unit_test(no_length_of_run_exhausts_the_budget),
        cmocka_unit_test(the_auto_interval_follows_cost_and_age),
        cmocka_unit_test(pes_that_start_apart_and_differ_in_cost_wake_together),
        cmocka_unit_test(the_median_gap_is_within_two_percent),
    };
    begin_pe();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    end_pe();
    return failed;
}

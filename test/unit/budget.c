/* The collector's pace and output, on a clock that the test drives. With -DHOST_LAYOUT, in that layout. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

#include <shmemx/pcntr_collect.h>

#include "base/settings.h"
#include "collector/sampler.h"
#include "collector/tracks.h"
#include "collector/writer.h"
#include "core/call_layer.h"
#include "core/phase.h"

enum { CONTEXTS = 3, SECONDS_IN_A_WEEK = 7 * 24 * 3600, BURST = 77 };

#define MINUTE (60 * PCNTR_SECOND)
#define HOUR (60 * MINUTE)

/* As often as the collector ever wakes at first; later, still far more often than the budget allows. */
static uint64_t next_wakeup(uint64_t now)
{
    uint64_t interval = PCNTR_FINEST_INTERVAL;
    while (interval < now / 12000)
        interval *= 2;
    return pcntr_next_sample(pcntr_sampler.slots, now, interval);
}

/* The highest number that follows `before` in the file's last 64 KiB. Older rows and versions have lower ones. */
static uint64_t highest_after(const char *pattern, const char *before)
{
    static char content[(1 << 16) + 1];
    FILE *file = open_output(pattern);
    fseek(file, 0, SEEK_END);
    long size = ftell(file);
    fseek(file, size > 1 << 16 ? size - (1 << 16) : 0, SEEK_SET);
    content[fread(content, 1, sizeof content - 1, file)] = '\0';
    fclose(file);
    uint64_t highest = 0;
    for (const char *at = content; (at = strstr(at, before)); at++)
        highest = pcntr_max(highest, cell(at + strlen(before), 0));
    return highest;
}

static uint64_t writes_made, sites_versions;

/* What a kill just after the write at `now` would leave. */
static void check_files(uint64_t now, uint64_t puts)
{
    static uint64_t sites_ns;
    uint64_t written_puts = highest_after("*.samples.csv", ",win:1,call,");
    if (pcntr_settings()->layout == PCNTR_LAYOUT_HOST)
        written_puts = pcntr_max(written_puts, highest_after("*.pes.jsonl", ",win:1,call,"));
    assert_int_equal(written_puts, puts);
    uint64_t earlier_ns = sites_ns;
    sites_ns = highest_after("*.sites.json*", "{\"time_ns\":");
    sites_versions += sites_ns != earlier_ns;
    assert_in_range(now - sites_ns, 0, pcntr_replacement_period((struct pcntr_job){.pes = PES}, now));
}

static void write_run(const struct pcntr_progress *progress, uint64_t now, bool everything)
{
    pcntr_begin_write(progress, now, everything);
    pcntr_unlock();
    pcntr_write_files();
    pcntr_lock();
    pcntr_end_write();
}

static void run_a_week(uint64_t *puts)
{
    struct pcntr_progress progress = {0};
    uint64_t ticks = 0;
    for (uint64_t now = 0; now < SECONDS_IN_A_WEEK * PCNTR_SECOND; now = next_wakeup(now)) {
        for (uintptr_t window = 1; window <= CONTEXTS; window++)
            issue(window, (int)(ticks % PES), PCNTR_WRITE, 1 << 20);
        *puts += 1;
        for (int extra = 0; ticks == 100000 && extra < BURST - 1; extra++, *puts += 1)
            issue(1, 0, PCNTR_WRITE, 1 << 20);
        for (uintptr_t window = 1; window <= CONTEXTS; window++)
            pcntr_complete_window(context_of(window), PCNTR_AT_TARGET);
        pcntr_lock();
        pcntr_sampler_tick(now, now);
        bool writes = ++ticks % 200 == 0;
        if (writes)
            write_run(&progress, now, false);
        pcntr_unlock();
        if (writes)
            check_files(now, *puts);
        writes_made += writes;
    }
    pcntr_lock();
    pcntr_sampler_stop(SECONDS_IN_A_WEEK * PCNTR_SECOND);
    write_run(&(struct pcntr_progress){.finished = true, .ended_by = "finalize"}, pcntr_sampler.ended_ns, true);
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
    assert_in_range(sites_versions, 100, writes_made / 2);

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

static uint64_t reads;

static void count_read(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    reads++;
    pcntr_read_call_layer(series, sample, take_peaks);
}

static uint64_t writes_in_latest_row(uintptr_t window)
{
    const struct pcntr_track *track = &pcntr_series_update(&context_of(window)->series)->track;
    assert_null(track->link);
    return track->latest.counters[PCNTR_ISSUED_WRITE];
}

/* The later windows are more than the budget can name, so they are added up under win:0. */
static void a_phase_boundary_reads_only_the_windows_in_use(void **unused)
{
    (void)unused;
    enum { NAMED = 100, FIRST_FOLDED = 1000, END = 2000 };
    for (uintptr_t window = NAMED; window < END; window++) {
        while (window == FIRST_FOLDED && pcntr_next_name(PCNTR_WIN).number)
            continue;
        open_context(window, PCNTR_WIN, false);
        issue(window, 0, PCNTR_WRITE, 8);
        context_of(window)->series.read = count_read;
    }
    pcntr_lock();
    pcntr_sampler.budget = (struct pcntr_budget){0};
    pcntr_sampler_start(0);
    pcntr_sampler.budget.limit = UINT32_MAX;
    pcntr_on_phase_change = pcntr_sampler_mark_boundary;
    pcntr_unlock();
    for (int step = 0; step < 20; step++) {
        reads = 0;
        assert_int_equal(pcntr_phase_begin("step"), PCNTR_SUCCESS);
        issue(NAMED, 0, PCNTR_WRITE, 8);
        issue(FIRST_FOLDED, 0, PCNTR_WRITE, 8);
        assert_int_equal(pcntr_phase_end(), PCNTR_SUCCESS);
    }
    assert_int_equal(reads, 2 * 2);
    assert_int_equal(writes_in_latest_row(NAMED), 1 + 20);
    assert_int_equal(writes_in_latest_row(FIRST_FOLDED), END - FIRST_FOLDED + 20);
    pcntr_lock();
    pcntr_on_phase_change = NULL;
    pcntr_sampler_stop(pcntr_now());
    pcntr_unlock();
}

static void no_length_of_run_exhausts_the_budget(void **unused)
{
    (void)unused;
    struct pcntr_budget budget = {.limit = 1000000, .set_aside = 100000, .spent = {450000, 180000, 135000, 90000}};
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
        struct pcntr_slots early = {PCNTR_FINEST_INTERVAL, PCNTR_FINEST_INTERVAL, early_start}, late = early;
        late.start_ns = late_start;
        uint64_t deadline = pcntr_next_sample(late, now, coarse);
        assert_in_range(deadline, now + 1, now + 2 * coarse);
        uint64_t same_instant = deadline + late_start - early_start;
        assert_int_equal(pcntr_next_sample(early, same_instant - 1, fine), same_instant);
    }
}

/* A program that is busy in the first quarter of each of its periods, whichever those are. */
static void samples_do_not_beat_with_a_timer(void **unused)
{
    (void)unused;
    enum { SAMPLES = 4000 };
    const uint64_t interval = 32 * PCNTR_FINEST_INTERVAL;
    const uint64_t periods[] = {PCNTR_MILLISECOND, interval / 4, interval, 2 * interval};
    struct pcntr_slots slots = {PCNTR_FINEST_INTERVAL, PCNTR_FINEST_INTERVAL, 1000 * PCNTR_SECOND};
    for (size_t at = 0; at < sizeof periods / sizeof *periods; at++) {
        uint64_t now = 0, busy = 0;
        for (int sample = 0; sample < SAMPLES; sample++) {
            now = pcntr_next_sample(slots, now, interval);
            busy += now % periods[at] < periods[at] / 4;
        }
        assert_in_range(now, (SAMPLES - 1) * interval, (SAMPLES + 1) * interval);
        assert_in_range(busy, SAMPLES * 0.22, SAMPLES * 0.28);
    }
}

/* How often documents are replaced in the hour from `start`, by a PE that writes as usual. */
static uint64_t replacements_in_hour(uint64_t pes, uint64_t start, bool has_news)
{
    struct pcntr_replacements past = {.last_ns = start};
    uint64_t count = 0;
    for (uint64_t now = start; now < start + HOUR; now += PCNTR_WRITE_PERIOD)
        count += pcntr_take_replacement(&past, (struct pcntr_job){pes, 1234567}, now, has_news);
    return count;
}

static void replacements_thin_out_with_age_and_size(void **unused)
{
    (void)unused;
    assert_int_equal(pcntr_replacement_period((struct pcntr_job){.pes = 64}, 10 * PCNTR_SECOND), PCNTR_WRITE_PERIOD);
    for (uint64_t now = MINUTE; now < SECONDS_IN_A_WEEK * PCNTR_SECOND; now = now * 5 / 4)
        assert_in_range(pcntr_replacement_period((struct pcntr_job){.pes = 1}, now), pcntr_min(now / 16, 6 * MINUTE),
                        pcntr_min(now / 8 + PCNTR_SECOND, 14 * MINUTE));
    for (int has_news = 0; has_news <= 1; has_news++) {
        uint64_t young = replacements_in_hour(4, 0, has_news), large = replacements_in_hour(100000, 0, has_news);
        uint64_t old = replacements_in_hour(4, 24 * HOUR, has_news);
        print_message("replacements in an hour: %d young, %d large, %d old\n", (int)young, (int)large, (int)old);
        assert_in_range(young, 50, has_news ? 250 : 125);
        assert_in_range(large, 4, young / 6);
        assert_in_range(old, 4, has_news ? 14 : 5);
    }
}

static void news_is_written_at_once_unless_it_keeps_coming(void **unused)
{
    (void)unused;
    const struct pcntr_job job = {.pes = 4};
    uint64_t period = pcntr_replacement_period(job, 24 * HOUR), start = 100 * period;
    struct pcntr_replacements past = {0};
    assert_true(pcntr_take_replacement(&past, job, start, false));
    assert_false(pcntr_take_replacement(&past, job, start + 1, false));
    for (uint64_t news = 1; news <= 10; news++)
        assert_int_equal(pcntr_take_replacement(&past, job, start + news * PCNTR_SECOND, true), news <= 4);
    assert_true(pcntr_take_replacement(&past, job, start + period, false));
    assert_true(pcntr_take_replacement(&past, job, start + period + 2 * PCNTR_SECOND, true));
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
        cmocka_unit_test(a_phase_boundary_reads_only_the_windows_in_use),
        cmocka_unit_test(no_length_of_run_exhausts_the_budget),
        cmocka_unit_test(the_auto_interval_follows_cost_and_age),
        cmocka_unit_test(pes_that_start_apart_and_differ_in_cost_wake_together),
        cmocka_unit_test(samples_do_not_beat_with_a_timer),
        cmocka_unit_test(replacements_thin_out_with_age_and_size),
        cmocka_unit_test(news_is_written_at_once_unless_it_keeps_coming),
        cmocka_unit_test(the_median_gap_is_within_two_percent),
    };
#ifdef HOST_LAYOUT
    setenv("PCNTR_LAYOUT", "host", 1);
#endif
    begin_pe();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    end_pe();
    return failed;
}

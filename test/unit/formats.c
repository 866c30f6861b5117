/* The settings' parsers, numbers, JSON text and the hash table. */
#include "support.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "core/values.h"

static void assert_parses(bool (*parse)(const char *, uint64_t *), const char *text, uint64_t expected)
{
    uint64_t value = 1;
    assert_true(parse(text, &value));
    assert_int_equal(value, expected);
}

static void assert_rejects(bool (*parse)(const char *, uint64_t *), const char *const *texts)
{
    for (uint64_t value = 1; *texts; texts++) {
        assert_false(parse(*texts, &value));
        assert_int_equal(value, 1);
    }
}

static void times_sizes_and_counts(void **unused)
{
    (void)unused;
    assert_parses(pcntr_parse_interval, "100us", 100000);
    assert_parses(pcntr_parse_interval, "0.1ms", 100000);
    assert_parses(pcntr_parse_interval, " .25 S ", 250000000);
    assert_parses(pcntr_parse_interval, "100\u00b5s", 100000);
    assert_parses(pcntr_parse_interval, "Auto", 0);
    assert_rejects(pcntr_parse_interval, (const char *[]){"", "100", "0s", "-1ms", "1ns", "0,1ms", "1e3us", "1.2.3s",
                                                          "ms", "nan", "3601s", "99999999999999999999s", NULL});
    assert_parses(pcntr_parse_size, "16MB", 16000000);
    assert_parses(pcntr_parse_size, "1.5 GiB", 3 << 29);
    assert_parses(pcntr_parse_size, "65536", 65536);
    assert_rejects(pcntr_parse_size, (const char *[]){"1", "16XB", "MB", "9999999999GB", NULL});
    assert_parses(pcntr_parse_count, " 12", 12);
    assert_rejects(pcntr_parse_count, (const char *[]){"0", "1.5", "12x", "18446744073709551617", NULL});
}

static void lists(void **unused)
{
    (void)unused;
    const char *list = NULL;
    assert_true(pcntr_parse_pes("0-15, 64", &list));
    for (uint64_t pe = 0; pe < 100; pe++)
        assert_int_equal(pcntr_list_has(list, pe), pe <= 15 || pe == 64);
    assert_true(pcntr_parse_pes("none", &list) && list && !pcntr_list_has(list, 0));
    assert_true(pcntr_parse_pes("ALL", &list) && !list);
    for (const char *const *wrong = (const char *[]){"1,", ",1", "5-2", "1-", "-1", "1 2", "a", NULL}; *wrong; wrong++)
        assert_false(pcntr_parse_pes(*wrong, &list));
}

/* Each text is in a block of its own size, so the sanitizers see any step past its end. */
static void no_text_upsets_a_parser(void **unused)
{
    (void)unused;
    static const char *const pieces[] = {"0",    "1",    "9",    "18446744073709551615",
                                         ".",    ",",    "-",    " ",
                                         "\t",   "us",   "ms",   "s",
                                         "k",    "MiB",  "auto", "all",
                                         "\xc2", "\xff", "off"};
    uint64_t random = 1, accepted = 0;
    for (int round = 0; round < 200000; round++) {
        char made[256] = "";
        for (uint64_t count = random_below(&random, 7); count > 0; count--)
            strncat(made, pieces[random_below(&random, sizeof pieces / sizeof *pieces)], 30);
        char *text = strdup(made);
        uint64_t number;
        const char *list;
        bool on;
        enum pcntr_fabric_mode mode;
        if (pcntr_parse_interval(text, &number) && number)
            assert_in_range(number, 10 * PCNTR_MICROSECOND, 3600 * PCNTR_SECOND);
        if (pcntr_parse_size(text, &number))
            assert_in_range(number, 64000, UINT64_C(1) << 50);
        if (pcntr_parse_count(text, &number))
            assert_int_equal(number, strtoull(text, NULL, 10));
        if (pcntr_parse_pes(text, &list) && list)
            assert_true(pcntr_list_has(list, strtoull(text, NULL, 10)));
        accepted += pcntr_parse_switch(text, &on) + pcntr_parse_fabric(text, &mode);
        free(text);
    }
    assert_true(accepted > 0);
}

static void assert_written_as_by_printf(uint64_t number)
{
    char written[PCNTR_NUMBER_ROOM], expected[PCNTR_NUMBER_ROOM + 1];
    int length = snprintf(expected, sizeof expected, "%" PRIu64, number);
    assert_int_equal(pcntr_put_number(written, number) - written, length);
    assert_memory_equal(written, expected, (size_t)length);
}

static void numbers_of_every_length(void **unused)
{
    (void)unused;
    uint64_t random = 1;
    /* Every group of four digits, in both halves of a word. */
    for (uint64_t four = 0; four < 10000; four++)
        assert_written_as_by_printf(four * 10001);
    for (uint64_t digits = 1, power = 10; digits < PCNTR_NUMBER_ROOM; digits++, power *= 10) {
        assert_written_as_by_printf(power - 1);
        assert_written_as_by_printf(power);
        for (int round = 0; round < 1000; round++)
            assert_written_as_by_printf((random_below(&random, UINT32_MAX) << 32 | (uint32_t)random) % power);
    }
}

static void json_strings_stay_text(void **unused)
{
    (void)unused;
    struct pcntr_text text = {0};
    pcntr_text_json(&text, "", "a\"\\\n\xc3\xa9\xf0\x9f\x98\x80|\xc3|\xc0\xaf|\xed\xa0\x80|\xf0\x9f");
    pcntr_text_json(&text, ",", NULL);
    pcntr_text_number(&text, ",", UINT64_MAX);
    pcntr_text_bytes(&text, "", 1);
    assert_string_equal(text.data, "\"a\\u0022\\u005c\\u000a\xc3\xa9\xf0\x9f\x98\x80|\\ufffd|\\ufffd\\ufffd|"
                                   "\\ufffd\\ufffd\\ufffd|\\ufffd\\ufffd\",null,18446744073709551615");
    free(text.data);
}

static void the_map_agrees_with_an_array(void **unused)
{
    (void)unused;
    enum { KEYS = 300 };
    static char present[KEYS];
    struct pcntr_map map = {0};
    uint64_t random = 2;
    for (int step = 0; step < 100000; step++) {
        uint64_t key = random_below(&random, KEYS);
        assert_ptr_equal(pcntr_map_get(&map, key << 12), present[key] ? &present[key] : NULL);
        present[key] = (char)random_below(&random, 2);
        if (present[key])
            assert_true(pcntr_map_put(&map, key << 12, &present[key]));
        else
            pcntr_map_remove(&map, key << 12);
    }
    assert_true(map.mask < 4 * KEYS);
    free(map.cells);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_sizes_and_counts),       cmocka_unit_test(lists),
        cmocka_unit_test(no_text_upsets_a_parser),      cmocka_unit_test(json_strings_stay_text),
        cmocka_unit_test(the_map_agrees_with_an_array), cmocka_unit_test(numbers_of_every_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

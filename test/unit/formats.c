/* The settings' parsers, numbers, JSON, CSV and the hash table. */
#include "support.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/digits.h"
#include "base/memory.h"
#include "base/packed.h"
#include "base/values.h"
#include "collector/output/csv.h"
#include "collector/output/json.h"
#include "collector/output/totals.h"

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

static void assert_text(struct pcntr_text *text, const char *expected)
{
    pcntr_text_bytes(text, "", 1);
    assert_string_equal(text->data, expected);
    pcntr_free(text->data);
}

static void json_strings_stay_text(void **unused)
{
    (void)unused;
    struct pcntr_document document = {0};
    struct pcntr_text json = {0};
    pcntr_doc_text(&document, "{\"", "a\"\\\n\xc3\xa9\xf0\x9f\x98\x80|\xc3|\xc0\xaf|\xed\xa0\x80|\xf0\x9f");
    pcntr_json_document(&json, &document);
    assert_text(&json, "{\"{\\u0022\":\"a\\u0022\\u005c\\u000a\xc3\xa9\xf0\x9f\x98\x80|\\ufffd|\\ufffd\\ufffd|"
                       "\\ufffd\\ufffd\\ufffd|\\ufffd\\ufffd\"}\n");
    pcntr_free(document.values.data);
}

static void documents_nest_and_hold_every_type(void **unused)
{
    (void)unused;
    struct pcntr_document document = {0};
    struct pcntr_text json = {0};
    pcntr_doc_list(&document, "a");
    pcntr_doc_break(&document);
    pcntr_doc_object(&document, NULL);
    pcntr_doc_list(&document, "");
    pcntr_doc_end(&document);
    pcntr_doc_text(&document, "b", NULL);
    pcntr_doc_end(&document);
    pcntr_doc_number(&document, NULL, UINT64_MAX);
    pcntr_doc_signed(&document, NULL, INT64_MIN);
    pcntr_doc_optional(&document, NULL, false, 1);
    pcntr_doc_hash(&document, NULL, 0xab);
    pcntr_doc_hash(&document, NULL, 0);
    pcntr_doc_end(&document);
    pcntr_doc_break(&document);
    pcntr_doc_flag(&document, "c", false);
    pcntr_json_document(&json, &document);
    assert_text(&json, "{\"a\":[\n{\"\":[],\"b\":null},18446744073709551615,-9223372036854775808,null,"
                       "\"00000000000000ab\",null],\n\"c\":false}\n");
    pcntr_free(document.values.data);
}

static void a_record_is_one_line_and_takes_rows(void **unused)
{
    (void)unused;
    struct pcntr_document document = {0};
    struct pcntr_text json = {0}, rows = {0}, empty = {0};
    pcntr_doc_break(&document);
    pcntr_doc_list(&document, "a");
    pcntr_doc_text(&document, NULL, "\t\n");
    pcntr_doc_break(&document);
    pcntr_doc_number(&document, NULL, 1);
    pcntr_doc_end(&document);
    pcntr_doc_break(&document);
    pcntr_doc_flag(&document, "b", true);
    pcntr_json_line(&json, &document);
    pcntr_text_add(&rows, "1,win:2\n3,\n");
    pcntr_json_add_rows(&json, "c", &rows);
    assert_text(&json, "{\"a\":[\"\\u0009\\u000a\",1],\t\"b\":true,\"c\":\"1,win:2\\n3,\\n\"}");
    pcntr_text_add(&empty, "{}");
    pcntr_json_add_rows(&empty, "c", &(struct pcntr_text){0});
    assert_text(&empty, "{\"c\":\"\"}");
    pcntr_free(rows.data);
    pcntr_free(document.values.data);
}

static const char *const things[] = {"all", "win:"};

PCNTR_DECLARE_TABLE(trial, {.name = "time_ns"}, {"thing", PCNTR_NAME, PCNTR_KEY, things}, {"call", .type = PCNTR_WORD},
                    {"sum", .role = PCNTR_SUM}, {"peak", .role = PCNTR_PEAK});

static void rows_add_up_by_their_roles(void **unused)
{
    (void)unused;
    struct pcntr_rows rows = {.table = &trial_table}, sums = {.table = &trial_table};
    struct pcntr_map totals = {0};
    struct pcntr_text csv = {0};
    PCNTR_ADD_ROW(&rows, trial, 1, pcntr_name_cell(1, 0), pcntr_word_cell("put"), 5, 9);
    PCNTR_ADD_ROW(&rows, trial, 2, 0, PCNTR_UNKNOWN, PCNTR_UNKNOWN, 0);
    PCNTR_ADD_ROW(&rows, trial, 3, pcntr_name_cell(1, 12), pcntr_word_cell(""), 1, 1);
    PCNTR_ADD_ROW(&rows, trial, 4, pcntr_name_cell(1, 0), pcntr_word_cell("get"), 6, 2);
    pcntr_totals_add(&totals, &rows);
    pcntr_totals_list(&totals, &sums);
    pcntr_csv_header(&csv, &trial_table);
    assert_int_equal(pcntr_csv_rows(&csv, &sums), 3);
    assert_text(&csv, "time_ns,thing,call,sum,peak\n2,all,,,0\n3,win:12,,1,1\n4,win:0,get,11,9\n");
    pcntr_totals_clear(&totals);
    pcntr_free(rows.cells.data);
    pcntr_free(sums.cells.data);
}

static void a_gain_completes_the_totals_unless_a_sum_has_fallen(void **unused)
{
    (void)unused;
    struct pcntr_rows rows = {.table = &trial_table}, gain = {.table = &trial_table};
    struct pcntr_map totals = {0};
    struct pcntr_text csv = {0};
    PCNTR_ADD_ROW(&rows, trial, 1, pcntr_name_cell(1, 1), PCNTR_UNKNOWN, 5, 0);
    PCNTR_ADD_ROW(&rows, trial, 1, pcntr_name_cell(1, 2), PCNTR_UNKNOWN, 7, 0);
    pcntr_totals_add(&totals, &rows);
    PCNTR_ADD_ROW(&rows, trial, 2, pcntr_name_cell(1, 2), PCNTR_UNKNOWN, 30, 0);
    assert_true(pcntr_totals_gain(&totals, &rows, &gain));
    pcntr_csv_marked_rows(&csv, &gain);
    assert_text(&csv, "2,win:2,,30,0,1\n");

    pcntr_text_clear(&rows.cells);
    PCNTR_ADD_ROW(&rows, trial, 3, pcntr_name_cell(1, 1), PCNTR_UNKNOWN, 5, 0);
    assert_false(pcntr_totals_gain(&totals, &rows, &gain));
    PCNTR_ADD_ROW(&rows, trial, 3, pcntr_name_cell(1, 2), PCNTR_UNKNOWN, 6, 0);
    assert_false(pcntr_totals_gain(&totals, &rows, &gain));
    pcntr_totals_clear(&totals);
    pcntr_free(rows.cells.data);
    pcntr_free(gain.cells.data);
}

PCNTR_DECLARE_TABLE(ending, {.name = "time_ns"}, {"key", .role = PCNTR_KEY}, {"peak", .role = PCNTR_PEAK},
                    {"sum", .role = PCNTR_SUM});

/* Each key has one row in each turn. Every third ends in the second, and starts over in the third. */
static void totals_that_were_put_away_come_back_whole(void **unused)
{
    (void)unused;
    enum { KEYS = 3000, TURNS = 3, BATCH = 50 };
    struct pcntr_rows rows = {.table = &ending_table};
    struct pcntr_map totals = {0};
    struct pcntr_old_totals old = {0};
    for (uint64_t time = 0; time < TURNS * KEYS; time++) {
        uint64_t key = time % KEYS, turn = time / KEYS;
        PCNTR_ADD_ROW(&rows, ending, time, key, TURNS - turn, pcntr_if_known(turn != 1 || key % 3, key << 40));
        if (time % BATCH < BATCH - 1)
            continue;
        pcntr_totals_keep(&totals, &old, &rows);
        pcntr_text_clear(&rows.cells);
        assert_true(turn > 0 || totals.size < KEYS / 10);
    }
    pcntr_totals_fetch(&totals, &old, &ending_table);
    pcntr_totals_list(&totals, &rows);
    assert_int_equal(rows.cells.size, KEYS * sizeof(uint64_t[4]));
    for (uint64_t key = 0; key < KEYS; key++) {
        uint64_t turns = key % 3 ? TURNS : 1;
        const uint64_t expected[] = {(TURNS - 1) * KEYS + key, key, turns, turns * (key << 40)};
        assert_memory_equal(rows.cells.data + key * sizeof expected, expected, sizeof expected);
    }
    pcntr_totals_clear(&totals);
    pcntr_free(old.packed.data);
    pcntr_free(rows.cells.data);
}

static void packed_cells_of_every_size_come_back(void **unused)
{
    (void)unused;
    struct pcntr_packed_rows packed = {.table = &ending_table};
    struct pcntr_rows rows = {.table = &ending_table}, unpacked = {0};
    for (uint64_t power = 1; power; power *= 2)
        PCNTR_ADD_ROW(&rows, ending, power - 2, power - 1, power, -power);
    assert_true(pcntr_pack(&packed.bytes, (const uint64_t *)rows.cells.data, rows.cells.size / sizeof(uint64_t)));
    assert_int_equal(pcntr_count_rows(&packed), 64);
    pcntr_unpack_rows(&packed, &(size_t){0}, &unpacked, SIZE_MAX);
    assert_int_equal(unpacked.cells.size, rows.cells.size);
    assert_memory_equal(unpacked.cells.data, rows.cells.data, rows.cells.size);
    pcntr_free(packed.bytes.data);
    pcntr_free(rows.cells.data);
    pcntr_free(unpacked.cells.data);
}

static void add_item(struct pcntr_document *document, size_t index)
{
    pcntr_doc_list(document, NULL);
    pcntr_doc_number(document, NULL, index);
    pcntr_doc_end(document);
}

static void gather(const struct pcntr_text *piece, void *whole)
{
    assert_in_range(piece->size, 1, 2 * PCNTR_PIECE_BYTES);
    pcntr_text_bytes(whole, piece->data, piece->size);
}

static void late_items_in_pieces_read_as_if_they_had_been_copied(void **unused)
{
    (void)unused;
    const struct pcntr_doc_items items = {50000, add_item};
    struct pcntr_document late = {0}, copied = {0};
    struct pcntr_text pieces = {0}, whole = {0};
    pcntr_doc_list(&late, "a");
    pcntr_doc_items(&late, &items);
    pcntr_doc_end(&late);
    pcntr_json_in_pieces(&late, gather, &pieces);
    pcntr_doc_list(&copied, "a");
    for (size_t index = 0; index < items.count; index++)
        add_item(&copied, index);
    pcntr_doc_end(&copied);
    pcntr_json_document(&whole, &copied);
    assert_int_equal(pieces.size, whole.size);
    assert_memory_equal(pieces.data, whole.data, whole.size);
    pcntr_free(late.values.data);
    pcntr_free(copied.values.data);
    pcntr_free(pieces.data);
    pcntr_free(whole.data);
}

/* The budget pays for rows before they are formatted. */
static void random_rows_are_as_printed_and_as_long_as_predicted(void **unused)
{
    (void)unused;
    struct pcntr_rows rows = {.table = &trial_table};
    struct pcntr_text csv = {0}, expected = {0};
    uint64_t random = 3, size = 0, numbers[3] = {0};
    for (int row = 0; row < 5000; row++) {
        char line[128];
        size_t before = rows.cells.size;
        uint64_t *changed = &numbers[random_below(&random, 3)];
        *changed = pcntr_hash(random, 0) >> random_below(&random, 64);
        uint32_t number = (uint32_t)numbers[1];
        PCNTR_ADD_ROW(&rows, trial, numbers[0], pcntr_name_cell(1, number), pcntr_word_cell("put"), numbers[2],
                      PCNTR_UNKNOWN);
        snprintf(line, sizeof line, "%" PRIu64 ",win:%" PRIu32 ",put,%" PRIu64 ",\n", numbers[0], number, numbers[2]);
        pcntr_text_add(&expected, line);
        size += pcntr_csv_size(&rows, before);
    }
    pcntr_csv_rows(&csv, &rows);
    assert_int_equal(size, expected.size);
    pcntr_text_bytes(&expected, "", 1);
    assert_text(&csv, expected.data);
    pcntr_free(expected.data);
    pcntr_free(rows.cells.data);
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
    pcntr_free(map.cells);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_sizes_and_counts),
        cmocka_unit_test(lists),
        cmocka_unit_test(no_text_upsets_a_parser),
        cmocka_unit_test(json_strings_stay_text),
        cmocka_unit_test(totals_that_were_put_away_come_back_whole),
        cmocka_unit_test(packed_cells_of_every_size_come_back),
        cmocka_unit_test(late_items_in_pieces_read_as_if_they_had_been_copied),
        cmocka_unit_test(the_map_agrees_with_an_array),
        cmocka_unit_test(numbers_of_every_length),
        cmocka_unit_test(documents_nest_and_hold_every_type),
        cmocka_unit_test(rows_add_up_by_their_roles),
        cmocka_unit_test(a_record_is_one_line_and_takes_rows),
        cmocka_unit_test(a_gain_completes_the_totals_unless_a_sum_has_fallen),
        cmocka_unit_test(random_rows_are_as_printed_and_as_long_as_predicted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

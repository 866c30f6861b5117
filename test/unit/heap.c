/* pcntr's heap, and its sort. A build with a sanitizer has another heap, so `make distcheck` is what tests this one. */
#include "support.h"

#include <string.h>

#include "base/memory.h"
#include "base/sort.h"

static void assert_filled(const char *block, size_t size, char byte)
{
    for (size_t at = 0; at < size; at += 1 + at / 16)
        assert_int_equal(block[at], byte);
    assert_true(size == 0 || block[size - 1] == byte);
}

static void blocks_are_zeroed_aligned_and_apart(void **unused)
{
    (void)unused;
    enum { BLOCKS = 100 };
    static char *blocks[BLOCKS];
    static size_t sizes[BLOCKS];
    size_t in_use = pcntr_memory_in_use();
    uint64_t random = 1;
    for (int step = 0; step < 20000; step++) {
        size_t at = random_below(&random, BLOCKS);
        size_t size = random_below(&random, UINT64_C(1) << random_below(&random, 18));
        bool is_aligned = at % 2;
        assert_filled(blocks[at], sizes[at], (char)(at + 1));
        if (!is_aligned && size > sizes[at]) {
            blocks[at] = pcntr_reallocate(blocks[at], size);
            assert_filled(blocks[at], sizes[at], (char)(at + 1));
        } else {
            pcntr_free(blocks[at]);
            blocks[at] = is_aligned ? pcntr_allocate_lines(size) : pcntr_allocate(size);
            assert_filled(blocks[at], size, 0);
        }
        assert_int_equal((uintptr_t)blocks[at] % (is_aligned ? PCNTR_CACHE_LINE : sizeof(uint64_t)), 0);
        memset(blocks[at], (int)at + 1, sizes[at] = size);
    }
    assert_true(pcntr_memory_in_use() > in_use);
    for (size_t at = 0; at < BLOCKS; at++)
        pcntr_free(blocks[at]);
    assert_int_equal(pcntr_memory_in_use(), in_use);
}

static void a_block_that_is_too_large_is_refused(void **unused)
{
    (void)unused;
    assert_null(pcntr_allocate(PTRDIFF_MAX));
}

static void items_are_sorted_whole(void **unused)
{
    (void)unused;
    uint64_t random = 2;
    for (size_t count = 0; count < 2000; count += 1 + count / 2) {
        struct pcntr_text items = {0};
        uint64_t sum = 0;
        for (size_t at = 0; at < count; at++) {
            uint64_t key = random_below(&random, 500);
            pcntr_text_bytes(&items, (const char *)(uint64_t[]){key, ~key}, 2 * sizeof key);
            sum += key * key;
        }
        pcntr_sort(&items, 2 * sizeof(uint64_t));
        const uint64_t *words = (const uint64_t *)items.data;
        for (size_t at = 0; at < 2 * count; at += 2) {
            assert_true((at == 0 || words[at - 2] <= words[at]) && words[at + 1] == ~words[at]);
            sum -= words[at] * words[at];
        }
        assert_int_equal(sum, 0);
        pcntr_free(items.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_zeroed_aligned_and_apart),
        cmocka_unit_test(a_block_that_is_too_large_is_refused),
        cmocka_unit_test(items_are_sorted_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/sort.h"

static void swap(uint64_t *one, uint64_t *other, size_t width)
{
    for (size_t at = 0; at < width; at++) {
        uint64_t word = one[at];
        one[at] = other[at];
        other[at] = word;
    }
}

/* Shell's sort. */
void pcntr_sort(struct pcntr_text *items, size_t item_size)
{
    uint64_t *words = (uint64_t *)items->data;
    size_t width = item_size / sizeof *words;
    size_t count = items->size / item_size;
    for (size_t gap = count; gap > 1;) {
        gap = gap / 3 + 1;
        for (size_t next = gap; next < count; next++)
            for (size_t at = next; at >= gap && words[(at - gap) * width] > words[at * width]; at -= gap)
                swap(&words[(at - gap) * width], &words[at * width], width);
    }
}

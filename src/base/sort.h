/* Sorting in place, where qsort would call malloc. */
#ifndef PCNTR_SORT_H
#define PCNTR_SORT_H

#include "base/text.h"

/* Sorts an array of items by the uint64_t that each begins with. They are made of such words. */
void pcntr_sort(struct pcntr_text *items, size_t item_size);

#endif

#include "core/flags.h"

#include "base/copies.h"

enum { MOST_READ = 4096, MOST_DESCRIBED = 16 };

static const char *const comparison_names[] = {"==", "!=", ">", ">=", "<", "<="};

/* Widened to 64 bits, as `wanted` is. */
static bool read_element(const struct pcntr_flag_wait *wait, uintptr_t array, uint64_t index, uint64_t *value)
{
    union {
        uint8_t of_1;
        uint16_t of_2;
        uint32_t of_4;
        uint64_t of_8;
    } copy = {0};
    if (!wait->size || wait->size > sizeof copy || !pcntr_copy_all(&copy, array + index * wait->size, wait->size))
        return false;
    *value = wait->size == 1 ? copy.of_1 : wait->size == 2 ? copy.of_2 : wait->size == 4 ? copy.of_4 : copy.of_8;
    uint64_t sign = (uint64_t)wait->is_signed << (8 * wait->size - 1);
    *value = (*value ^ sign) - sign;
    return true;
}

static bool is_met(const struct pcntr_flag_wait *wait, uint64_t value, uint64_t wanted)
{
    bool is_less = wait->is_signed ? (int64_t)value < (int64_t)wanted : value < wanted;
    bool is_equal = value == wanted;
    const bool outcomes[] = {is_equal, !is_equal, !is_less && !is_equal, !is_less, is_less, is_less || is_equal};
    return outcomes[wait->comparison];
}

static void add_value(struct pcntr_document *document, const char *key, const struct pcntr_flag_wait *wait,
                      uint64_t value)
{
    if (wait->is_signed)
        pcntr_doc_signed(document, key, (int64_t)value);
    else
        pcntr_doc_number(document, key, value);
}

void pcntr_describe_flags(struct pcntr_document *document, const struct pcntr_flag_note *note)
{
    /* The thread may be changing it, and then the description is soon withdrawn. */
    struct pcntr_flag_note own;
    if (!pcntr_copy_all(&own, (uintptr_t)note, sizeof own) || own.wait.comparison >= PCNTR_COMPARISONS)
        return;
    const struct pcntr_flag_wait *wait = &own.wait;
    pcntr_doc_list(document, "flags");
    for (uint64_t at = 0, described = 0; at < pcntr_min(wait->count, MOST_READ) && described < MOST_DESCRIBED; at++) {
        int is_excluded = 0;
        uint64_t value;
        uint64_t wanted = wait->wanted;
        if ((wait->excluded && !pcntr_copy_all(&is_excluded, wait->excluded + at * sizeof(int), sizeof(int))) ||
            (wait->is_vector && !read_element(wait, wait->wanted, at, &wanted)) ||
            !read_element(wait, wait->address, at, &value))
            break;
        if (is_excluded || is_met(wait, value, wanted))
            continue;
        described++;
        pcntr_doc_object(document, NULL);
        pcntr_doc_optional(document, "index", wait->count > 1, at);
        pcntr_doc_text(document, "comparison", comparison_names[wait->comparison]);
        add_value(document, "wanted", wait, wanted);
        add_value(document, "value", wait, value);
        if (own.has_before && !wait->is_vector)
            add_value(document, "before", wait, own.before);
        pcntr_doc_end(document);
    }
    pcntr_doc_end(document);
}

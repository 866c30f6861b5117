#include "base/values.h"

#include <stddef.h>

#include "base/cell.h"
#include "base/clock.h"

/* A word, and the number that it stands for. Tables of them end with a NULL name. */
struct word {
    const char *name;
    uint64_t value;
};

static const char *skip_spaces(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

/* Not strcasecmp, which follows the program's locale. */
static bool is_word(const char *text, const char *word)
{
    for (text = skip_spaces(text); *word; text++, word++)
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *word)
            return false;
    return *skip_spaces(text) == '\0';
}

static const struct word *find_word(const char *text, const struct word *words)
{
    for (; words->name; words++)
        if (is_word(text, words->name))
            return words;
    return NULL;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Returns the text after the number, or NULL. */
static const char *read_whole(const char *at, uint64_t *number)
{
    at = skip_spaces(at);
    if (!is_digit(*at))
        return NULL;
    for (*number = 0; is_digit(*at); at++)
        if (__builtin_mul_overflow(*number, 10, number) || __builtin_add_overflow(*number, *at - '0', number))
            return NULL;
    return at;
}

/* A decimal number and one of the units, between `least` and `most`. */
static bool parse_quantity(const char *text, const struct word *units, uint64_t least, uint64_t most, uint64_t *result)
{
    uint64_t whole = 0;
    const char *at = skip_spaces(text);
    if (!(at[0] == '.' && is_digit(at[1])))
        at = read_whole(at, &whole);
    if (!at)
        return false;
    uint64_t fraction = 0;
    uint64_t one = 1;
    for (at += *at == '.'; is_digit(*at); at++) {
        if (one <= UINT64_MAX / 10) {
            fraction = 10 * fraction + (uint64_t)(*at - '0');
            one *= 10;
        }
    }
    const struct word *unit = find_word(at, units);
    uint64_t number;
    if (!unit || __builtin_mul_overflow(whole, unit->value, &number) ||
        __builtin_add_overflow(number, (pcntr_share(2 * unit->value, fraction, one) + 1) / 2, &number) ||
        number < least || number > most)
        return false;
    *result = number;
    return true;
}

bool pcntr_parse_switch(const char *text, bool *value)
{
    static const struct word words[] = {{"1", 1},   {"on", 1}, {"yes", 1},   {"true", 1}, {"0", 0},
                                        {"off", 0}, {"no", 0}, {"false", 0}, {NULL, 0}};
    const struct word *word = find_word(text, words);
    if (word)
        *value = word->value;
    return word;
}

bool pcntr_parse_auto_or_off(const char *text, bool *value)
{
    static const struct word words[] = {{"auto", 1}, {NULL, 0}};
    return pcntr_parse_switch(find_word(text, words) ? "1" : text, value);
}

bool pcntr_parse_text(const char *text, const char **value)
{
    *value = text;
    return true;
}

bool pcntr_parse_interval(const char *text, uint64_t *ns)
{
    static const struct word units[] = {{"ns", 1},
                                        {"us", PCNTR_MICROSECOND},
                                        {"\u00b5s", PCNTR_MICROSECOND},
                                        {"\u03bcs", PCNTR_MICROSECOND},
                                        {"ms", PCNTR_MILLISECOND},
                                        {"s", PCNTR_SECOND},
                                        {NULL, 0}};
    if (!is_word(text, "auto"))
        return parse_quantity(text, units, 10 * PCNTR_MICROSECOND, 3600 * PCNTR_SECOND, ns);
    *ns = 0;
    return true;
}

bool pcntr_parse_size(const char *text, uint64_t *bytes)
{
    static const struct word units[] = {{"", 1},          {"b", 1},          {"k", 1000},        {"kb", 1000},
                                        {"m", 1000000},   {"mb", 1000000},   {"g", 1000000000},  {"gb", 1000000000},
                                        {"kib", 1 << 10}, {"mib", 1U << 20}, {"gib", 1UL << 30}, {NULL, 0}};
    return parse_quantity(text, units, 64000, UINT64_C(1) << 50, bytes);
}

bool pcntr_parse_count(const char *text, uint64_t *count)
{
    uint64_t number;
    const char *rest = read_whole(text, &number);
    if (!rest || *skip_spaces(rest) || number < 1 || number > 1000000000)
        return false;
    *count = number;
    return true;
}

/* Whether the list is well formed; sets `found` if it has the number. */
static bool scan_list(const char *at, uint64_t number, bool *found)
{
    for (;; at++) {
        uint64_t first;
        at = read_whole(at, &first);
        if (!at)
            return false;
        uint64_t last = first;
        if (*skip_spaces(at) == '-')
            at = read_whole(skip_spaces(at) + 1, &last);
        if (!at || last < first)
            return false;
        *found = *found || (number >= first && number <= last);
        at = skip_spaces(at);
        if (*at != ',')
            return *at == '\0';
    }
}

bool pcntr_list_has(const char *list, uint64_t number)
{
    bool found = false;
    return scan_list(list, number, &found) && found;
}

static bool parse_list(const char *text, const char *word_for_no_list, const char **list)
{
    bool found = false;
    if (is_word(text, word_for_no_list))
        *list = NULL;
    else if (scan_list(text, 0, &found))
        *list = text;
    else
        return false;
    return true;
}

bool pcntr_parse_pes(const char *text, const char **list)
{
    if (!is_word(text, "none"))
        return parse_list(text, "all", list);
    *list = "";
    return true;
}

bool pcntr_parse_cpus(const char *text, const char **list)
{
    return parse_list(text, "inherit", list);
}

bool pcntr_parse_fabric(const char *text, enum pcntr_fabric_mode *mode)
{
    static const struct word words[] = {{"auto", PCNTR_FABRIC_AUTO},
                                        {"passive", PCNTR_FABRIC_PASSIVE},
                                        {"direct", PCNTR_FABRIC_DIRECT},
                                        {"off", PCNTR_FABRIC_OFF},
                                        {NULL, 0}};
    const struct word *word = find_word(text, words);
    if (word)
        *mode = (enum pcntr_fabric_mode)word->value;
    return word;
}

bool pcntr_parse_code(const char *text, enum pcntr_code_mode *mode)
{
    static const struct word words[] = {{"signal", PCNTR_CODE_SIGNAL}, {NULL, 0}};
    bool is_on;
    if (find_word(text, words))
        *mode = PCNTR_CODE_SIGNAL;
    else if (pcntr_parse_auto_or_off(text, &is_on))
        *mode = is_on ? PCNTR_CODE_AUTO : PCNTR_CODE_OFF;
    else
        return false;
    return true;
}

bool pcntr_parse_layout(const char *text, enum pcntr_layout_kind *layout)
{
    static const struct word words[] = {{"pe", PCNTR_LAYOUT_PE}, {"host", PCNTR_LAYOUT_HOST}, {NULL, 0}};
    const struct word *word = find_word(text, words);
    if (word)
        *layout = (enum pcntr_layout_kind)word->value;
    return word;
}

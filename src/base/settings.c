#include "base/settings.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cell.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/values.h"

enum { LONGEST_NAME = 32, MOST_TYPOS = 2 };

static struct pcntr_settings settings;

#define PCNTR_SETTING(NAME, field, parser, ...)                                                                        \
    static bool set_##field(const char *text)                                                                          \
    {                                                                                                                  \
        return pcntr_parse_##parser(text, &settings.field);                                                            \
    }
#include "base/settings.def"
#undef PCNTR_SETTING

static struct row {
    const char *name;
    bool (*set)(const char *text);
    const char *fallback;
    const char *accepted;
    const char *meaning;
    const char *in_force;
} rows[] = {
#define PCNTR_SETTING(NAME, field, parser, fallback, accepted, meaning)                                                \
    {"PCNTR_" #NAME, set_##field, fallback, accepted, meaning, NULL},
#include "base/settings.def"
#undef PCNTR_SETTING
};

static struct row *const rows_end = rows + sizeof rows / sizeof *rows;

static void read_row(struct row *row)
{
    row->in_force = row->fallback;
    row->set(row->fallback);
    const char *given = getenv(row->name);
    /* A copy, since the program may change its environment. */
    char *value = given && *given ? pcntr_copy_string(given) : NULL;
    if (!value)
        return;
    if (row->set(value)) {
        row->in_force = value;
        return;
    }
    pcntr_warn(row->name, "%s=\"%.100s\" is not valid; it takes %s. Using %s", row->name, value, row->accepted,
               row->fallback);
    pcntr_free(value);
}

/* Both names are shorter than LONGEST_NAME. */
static size_t edit_distance(const char *from, const char *to)
{
    size_t costs[LONGEST_NAME];
    size_t length = strlen(to);
    for (size_t j = 0; j <= length; j++)
        costs[j] = j;
    for (; *from; from++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (*from != to[j - 1]);
            diagonal = costs[j];
            costs[j] = pcntr_min(replace, pcntr_min(costs[j], costs[j - 1]) + 1);
        }
    }
    return costs[length];
}

/* Names far from every setting are left alone: they may be the user's own. */
static void check_spelling(const char *assignment)
{
    char name[LONGEST_NAME];
    size_t length = strcspn(assignment, "=");
    if (strncmp(assignment, "PCNTR_", strlen("PCNTR_")) != 0 || length >= sizeof name ||
        strspn(assignment, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_") != length)
        return;
    snprintf(name, sizeof name, "%.*s", (int)length, assignment);
    const struct row *nearest = rows;
    for (const struct row *row = rows; row < rows_end; row++)
        if (edit_distance(name, row->name) < edit_distance(name, nearest->name))
            nearest = row;
    size_t typos = edit_distance(name, nearest->name);
    if (typos > 0 && typos <= MOST_TYPOS)
        pcntr_warn(name, "%s is not a setting; did you mean %s?", name, nearest->name);
}

static void read_environment(void)
{
    for (struct row *row = rows; row < rows_end; row++)
        read_row(row);
    for (char **assignment = environ; assignment && *assignment; assignment++)
        check_spelling(*assignment);
}

const struct pcntr_settings *pcntr_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return &settings;
}

bool pcntr_setting_at(size_t index, const char **name, const char **in_force)
{
    if (index >= (size_t)(rows_end - rows))
        return false;
    *name = rows[index].name;
    *in_force = rows[index].in_force;
    return true;
}

void pcntr_settings_print_help(void)
{
    for (const struct row *row = rows; row < rows_end; row++)
        pcntr_print("%s=%.500s\n    %s\n    takes %s; default \"%s\"\n", row->name, row->in_force, row->meaning,
                    row->accepted, row->fallback);
}

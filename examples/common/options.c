#include "options.h"

#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_usage(FILE *out, const char *program, const struct option_spec *specs)
{
    fprintf(out, "usage: %s [OPTION VALUE]...\n", program);
    for (const struct option_spec *spec = specs; spec->name; spec++) {
        fprintf(out, "  %-12s", spec->name);
        if (!spec->choices) {
            fprintf(out, "%d to %d (default %d)\n", spec->least, spec->most, *spec->value);
            continue;
        }
        for (int i = 0; spec->choices[i]; i++)
            fprintf(out, "%s%s", i ? ", " : "", spec->choices[i]);
        fprintf(out, " (default %s)\n", spec->choices[*spec->value]);
    }
}

static bool take_value(const struct option_spec *spec, const char *text)
{
    if (spec->choices) {
        for (int i = 0; spec->choices[i]; i++) {
            if (strcmp(text, spec->choices[i]) == 0) {
                *spec->value = i;
                return true;
            }
        }
        return false;
    }
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < spec->least || number > spec->most)
        return false;
    *spec->value = (int)number;
    return true;
}

void options_parse(int argc, char **argv, const struct option_spec *specs)
{
    for (int i = 1; i < argc; i += 2) {
        const struct option_spec *spec = specs;
        if (strcmp(argv[i], "--help") == 0) {
            print_usage(stdout, argv[0], specs);
            exit(EXIT_SUCCESS);
        }
        while (spec->name && strcmp(spec->name, argv[i]) != 0)
            spec++;
        if (!spec->name)
            job_refuse("unknown option '%s'; see %s --help", argv[i], argv[0]);
        if (i + 1 == argc)
            job_refuse("%s needs a value; see %s --help", argv[i], argv[0]);
        if (!take_value(spec, argv[i + 1]))
            job_refuse("%s cannot be '%s'; see %s --help", argv[i], argv[i + 1], argv[0]);
    }
}

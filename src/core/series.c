#include "core/series.h"

#include <stdio.h>
#include <string.h>

#include "base/settings.h"

/* A named context costs output: its metadata, its last rows and a few peers. Names may use a quarter of the budget. */
enum { BYTES_PER_NAME = 600 };

const char *const pcntr_scope_names[PCNTR_SCOPES] = {"default", "ctx:", "win:", "ep:", "pe"};

struct pcntr_series *pcntr_sampled_series;
struct pcntr_series *pcntr_target_series;
struct pcntr_series *pcntr_shared_series;
void (*pcntr_on_series_end)(struct pcntr_series *series);

static const enum pcntr_counter issued[] = {PCNTR_ISSUED_WRITE, PCNTR_ISSUED_READ};
static const enum pcntr_counter completed[] = {PCNTR_COMPLETED_WRITE, PCNTR_COMPLETED_READ};

/* The sum of the series of one scope and layer that have no name of their own. It is kept up to date member by member,
 * so that a phase boundary need not read the idle ones. */
static struct fold {
    struct pcntr_series series;
    struct pcntr_series *members;
    struct pcntr_sample sum; /* including the members that have ended */
} folds[PCNTR_SCOPES][PCNTR_LAYERS];

static bool is_numbered(enum pcntr_scope scope)
{
    return scope != PCNTR_DEFAULT && scope != PCNTR_PE;
}

struct pcntr_name pcntr_next_name(enum pcntr_scope scope)
{
    static uint32_t last_number[PCNTR_SCOPES];
    static uint64_t named;
    if (!is_numbered(scope) || named >= pcntr_min(pcntr_settings()->max_output / 4 / BYTES_PER_NAME, PCNTR_MOST_NAMES))
        return (struct pcntr_name){scope, 0};
    named++;
    return (struct pcntr_name){scope, ++last_number[scope]};
}

const char *pcntr_name_text(struct pcntr_name name, char text[PCNTR_NAME_SIZE])
{
    if (!is_numbered(name.scope))
        return pcntr_scope_names[name.scope];
    snprintf(text, PCNTR_NAME_SIZE, "%.4s%u", pcntr_scope_names[name.scope], (unsigned)name.number);
    return text;
}

static void update_member(struct fold *fold, struct pcntr_series *member)
{
    struct pcntr_sample *sum = &fold->sum;
    const struct pcntr_sample old = member->in_fold;
    const struct pcntr_sample *sample = &member->in_fold;
    pcntr_series_read(member, &member->in_fold, true);
    sum->known |= sample->known;
    sum->blocked += sample->blocked - old.blocked;
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        sum->counters[counter] += sample->counters[counter] - old.counters[counter];
    for (int quarter = 0; quarter < PCNTR_QUARTERS; quarter++) {
        sum->quarters[quarter].operations += sample->quarters[quarter].operations - old.quarters[quarter].operations;
        sum->quarters[quarter].bytes += sample->quarters[quarter].bytes - old.quarters[quarter].bytes;
    }
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
        sum->peak[direction] = pcntr_max(sum->peak[direction], sample->peak[direction]);
}

static void read_fold(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    struct fold *fold = (struct fold *)series;
    *sample = fold->sum;
    if (take_peaks)
        memset(fold->sum.peak, 0, sizeof fold->sum.peak);
}

static struct fold *fold_of(const struct pcntr_series *series)
{
    bool folded = is_numbered(series->name.scope) && series->name.number == 0;
    return folded ? &folds[series->name.scope][series->layer] : NULL;
}

struct pcntr_series *pcntr_series_update(struct pcntr_series *series)
{
    struct fold *fold = fold_of(series);
    if (!fold)
        return series;
    if (series != &fold->series)
        update_member(fold, series);
    else
        PCNTR_EACH (member, fold->members)
            update_member(fold, member);
    return &fold->series;
}

static void push(struct pcntr_series **head, struct pcntr_series *series)
{
    while (*head && !pcntr_series_has_context(*head) && pcntr_series_has_context(series))
        head = &(*head)->next;
    series->next = *head;
    if (series->next)
        series->next->link = &series->next;
    series->link = head;
    *head = series;
}

void pcntr_series_start(struct pcntr_series *series)
{
    if (series->link)
        return;
    struct fold *fold = fold_of(series);
    push(fold ? &fold->members : &pcntr_sampled_series, series);
    if (fold && !fold->series.link) {
        fold->series = (struct pcntr_series){.name = series->name, .layer = series->layer, .read = read_fold};
        push(&pcntr_sampled_series, &fold->series);
    }
}

void pcntr_series_end(struct pcntr_series *series)
{
    if (!series->link)
        return;
    struct fold *fold = fold_of(series);
    if (fold)
        update_member(fold, series);
    else if (pcntr_on_series_end)
        pcntr_on_series_end(series);
    *series->link = series->next;
    if (series->next)
        series->next->link = series->link;
    series->link = NULL;
}

static bool both_known(const struct pcntr_sample *sample, enum pcntr_counter first, enum pcntr_counter second)
{
    return sample->known >> first & sample->known >> second & 1;
}

/* What completed is read last, so it can include operations issued after those were read. */
static void hold_back(struct pcntr_sample *sample, enum pcntr_counter later, enum pcntr_counter earlier)
{
    if (both_known(sample, later, earlier))
        sample->counters[later] -= pcntr_ahead(sample->counters[later], sample->counters[earlier]);
}

void pcntr_series_read(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    memset(sample, 0, sizeof *sample);
    series->read(series, sample, take_peaks);
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        hold_back(sample, completed[direction], issued[direction]);
        sample->peak[direction] = pcntr_max(sample->peak[direction], pcntr_sample_pending(sample, direction));
    }
    hold_back(sample, PCNTR_DELIVERED_WRITE, PCNTR_COMPLETED_WRITE);
}

uint64_t pcntr_sample_pending(const struct pcntr_sample *sample, enum pcntr_direction direction)
{
    if (!both_known(sample, issued[direction], completed[direction]))
        return 0;
    return sample->counters[issued[direction]] - sample->counters[completed[direction]];
}

void pcntr_sample_export(const struct pcntr_sample *sample, pcntr_counters_t *counters)
{
    counters->known |= sample->known;
#define PCNTR_COUNTER(ID, column)                                                                                      \
    if (sample->known & PCNTR_KNOWN_##ID)                                                                              \
        counters->column = sample->counters[PCNTR_##ID];
#include "core/counters.def"
#undef PCNTR_COUNTER
}

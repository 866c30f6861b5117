#include "fabric/sends.h"

#include "core/extension.h"

PCNTR_DECLARE_TABLE(sends, {.name = "time_ns"}, {.name = "pe", .role = PCNTR_KEY}, {.name = "issued_send"},
                    {.name = "completed_send"}, {.name = "bytes_sent"}, {.name = "unsized_sends"});

static struct pcntr_sends *parts;

static uint64_t total(unsigned cell)
{
    uint64_t sum = 0;
    PCNTR_EACH (part, parts)
        sum += pcntr_sums_total(&part->sums, cell);
    return sum;
}

struct reading {
    uint64_t issued;
    uint64_t completed;
};

static struct reading kept;

static bool differ(struct reading one, struct reading other)
{
    return one.issued != other.issued || one.completed != other.completed;
}

/* Unless it is what the last row that was kept has. Returns the present reading. */
static struct reading add_row(struct pcntr_rows *rows, uint64_t now)
{
    /* Issued first, so that a row never shows more pending than there was. */
    struct reading present = {.issued = total(PCNTR_SUM_ISSUED)};
    if (!present.issued)
        return kept;
    present.completed = pcntr_min(total(PCNTR_SUM_DONE), present.issued);
    PCNTR_EACH (part, parts)
        if (PCNTR_LOAD(part->misses_completions))
            present.completed = PCNTR_UNKNOWN;
    if (differ(present, kept))
        PCNTR_ADD_ROW(rows, sends, now, (uint64_t)pcntr_process.pe, present.issued, present.completed,
                      total(PCNTR_SUM_BYTES), total(PCNTR_SUM_UNSIZED));
    return present;
}

static bool add_rows(struct pcntr_rows *rows, uint64_t now, bool last)
{
    (void)last;
    struct reading before = kept;
    kept = add_row(rows, now);
    return differ(kept, before);
}

static bool add_provisional_rows(struct pcntr_rows *rows, uint64_t now)
{
    static struct reading seen;
    struct reading before = seen;
    seen = add_row(rows, now);
    return differ(seen, kept) && differ(seen, before);
}

void pcntr_sends_join(struct pcntr_sends *sends)
{
    static struct pcntr_extension extension = {
        .table = &sends_table, .add_rows = add_rows, .add_provisional_rows = add_provisional_rows};
    if (sends->has_joined)
        return;
    sends->has_joined = true;
    sends->next = parts;
    parts = sends;
    pcntr_extend(&extension);
}

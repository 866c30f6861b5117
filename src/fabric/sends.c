#include "fabric/sends.h"

#include "core/extension.h"

PCNTR_DECLARE_TABLE(sends, {.name = "time_ns"}, {.name = "pe", .role = PCNTR_KEY}, {.name = "issued_send"},
                    {.name = "completed_send"}, {.name = "bytes_sent"}, {.name = "unsized_sends"});

static struct pcntr_sends *parts;

static uint64_t total(unsigned cell)
{
    uint64_t sum = 0;
    PCNTR_EACH (part, parts)
        sum += pcntr_sums_get(&part->sums, cell);
    return sum;
}

static bool add_rows(struct pcntr_rows *rows, uint64_t now, bool last)
{
    (void)last;
    static uint64_t last_issued, last_completed;
    /* Issued first, so that a row never shows more pending than there was. */
    uint64_t issued = total(PCNTR_SUM_ISSUED);
    uint64_t completed = pcntr_min(total(PCNTR_SUM_DONE), issued);
    PCNTR_EACH (part, parts)
        if (PCNTR_LOAD(part->misses_completions))
            completed = PCNTR_UNKNOWN;
    if (!issued || (issued == last_issued && completed == last_completed))
        return false;
    last_issued = issued;
    last_completed = completed;
    PCNTR_ADD_ROW(rows, sends, now, (uint64_t)pcntr_process.pe, issued, completed, total(PCNTR_SUM_BYTES),
                  total(PCNTR_SUM_UNSIZED));
    return true;
}

void pcntr_sends_join(struct pcntr_sends *sends)
{
    static struct pcntr_extension extension = {.table = &sends_table, .add_rows = add_rows};
    if (sends->has_joined)
        return;
    sends->has_joined = true;
    sends->next = parts;
    parts = sends;
    pcntr_extend(&extension);
}

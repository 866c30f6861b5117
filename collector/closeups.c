#include "collector/closeups.h"

#include "base/settings.h"
#include "collector/closeup_rows.h"
#include "collector/output/output.h"
#include "core/closeup.h"
#include "core/extension.h"

/* An exchange is what a PE moves between two meetings: barriers, collectives, fences. A close-up opens when a meeting
 * returns for the Nth time at its site, with the same Ns on every PE, or else at a call of a transfer's site. */
PCNTR_DECLARE_TABLE(exchanges, {.name = "time_ns"}, {.name = "pe"}, {.name = "closeup"}, {.name = "end_ns"},
                    {.name = "opening_site"}, {.name = "opening_call"}, {.name = "closing_site"},
                    {.name = "closing_call"}, {.name = "new_sites"}, {.name = "stretch_ns"});

/* Costs are estimates in ns, not measurements, so that PEs which do the same run out at the same exchange. Each second
 * of the run, and its first from the start, allows COST_PER_SECOND. The last quarter is kept for sites not yet seen. */
enum { COST_PER_SECOND = 1400000, COST_OF_CALL = 250, COST_OF_ROW = 200, COST_OF_FABRIC = 400, COST_OF_OPENING = 2000 };

/* The collector's looks have an allowance of their own. Each costs about 25 us on a shared core. */
enum { LOOKS_PER_SECOND = 24, LOOKS_PER_CLOSEUP = 12, LOOKS_PER_AGE = 3 };

enum { FEWEST_ROWS = 512, ROWS_PER_PE = 16, MOST_ROWS = 1 << 15, POLLS_PER_ROW = 32, MOST_EMPTY_STRETCHES = 8 };

/* Where nothing meets, a transfer's site begins one at call 1, at this call, and at each multiple of the last. */
enum { SECOND_DUE_TRANSFER = 4096, DUE_TRANSFERS_GROW_BY = 64 };

static pthread_cond_t *collector_wake_up;
static struct pcntr_budget *output_budget; /* NULL while none may be taken */
static uint64_t spent, looks, kept;
static struct pcntr_rows finished_rows, finished_exchanges;

static struct {
    const struct pcntr_site *site; /* that opened it; NULL while none is open */
    uint64_t call;
    uint64_t start_ns; /* of its first transfer; 0 before that */
    uint64_t rows_left;
    uint64_t calls;
    uint64_t new_sites;
    uint64_t stretch_ns;
    uint64_t next_look_ns; /* 0 if the collector need not wake for it */
    int looks;
    int empty_stretches;
    bool follows_warm_up;
    const struct pcntr_site *last_site;
} current;

static bool is_open(void)
{
    return PCNTR_LOAD(pcntr_sites_stay_disarmed);
}

static uint64_t allowance(uint64_t per_second, uint64_t now)
{
    return pcntr_max(now, PCNTR_SECOND) / PCNTR_MILLISECOND * per_second / 1000;
}

static void begin(const struct pcntr_site *site, uint64_t call, bool is_for_new_site, uint64_t now)
{
    uint64_t allowed = allowance(is_for_new_site ? COST_PER_SECOND : COST_PER_SECOND / 4 * 3, now);
    uint64_t affordable = pcntr_ahead(allowed, spent) / (COST_OF_CALL + COST_OF_ROW);
    if (!output_budget || !pcntr_contexts || affordable < FEWEST_ROWS / 4 ||
        !pcntr_budget_allows(output_budget, PCNTR_FOR_CLOSEUPS, now))
        return;
    uint64_t wanted = pcntr_min(pcntr_max(FEWEST_ROWS, ROWS_PER_PE * (uint64_t)pcntr_process.pes), MOST_ROWS);
    /* One close-up may overdraw the output budget, by about a thirtieth of it. */
    uint64_t fitting = pcntr_settings()->max_output / 2048;
    memset(&current, 0, sizeof current);
    current.site = site;
    current.call = call;
    current.rows_left = pcntr_min(pcntr_min(wanted, affordable), fitting);
    spent += COST_OF_OPENING;
    pcntr_closeup_rows_begin(kept + 1, now);
    pcntr_disarm_sites();
    PCNTR_STORE(pcntr_sites_stay_disarmed, true);
}

/* `meeting` is NULL if the exchange goes on. */
static void finish(const struct pcntr_site *meeting, uint64_t now)
{
    PCNTR_STORE(pcntr_sites_stay_disarmed, false);
    if (current.site && current.start_ns) {
        size_t rows_size = finished_rows.cells.size, exchanges_size = finished_exchanges.cells.size;
        pcntr_closeup_rows_move_to(&finished_rows);
        PCNTR_ADD_ROW(&finished_exchanges, exchanges, current.start_ns, (uint64_t)pcntr_process.pe, ++kept, now,
                      current.site->id, current.call, meeting ? meeting->id : PCNTR_UNKNOWN,
                      meeting ? pcntr_site_calls(meeting) : PCNTR_UNKNOWN, current.new_sites, current.stretch_ns);
        output_budget->spent[PCNTR_FOR_CLOSEUPS] +=
            pcntr_output_size(&finished_rows, rows_size) + pcntr_output_size(&finished_exchanges, exchanges_size);
    }
    current.site = NULL;
}

static void sample(const struct pcntr_site *site, uint64_t now)
{
    uint64_t rows = pcntr_closeup_rows_sample(site ? site->id : PCNTR_UNKNOWN, now);
    spent += rows * COST_OF_ROW;
    current.rows_left = pcntr_ahead(current.rows_left, rows);
}

/* The program's thread samples, and notes how much that stretches the exchange. */
static void sample_in_call(const struct pcntr_site *site)
{
    uint64_t now = pcntr_now();
    sample(site, now);
    if (current.start_ns)
        current.stretch_ns += pcntr_now() - now;
}

/* A meeting does, and so does the end of an access to a group of targets. */
static bool ends_exchanges(const struct pcntr_call *call)
{
    return pcntr_call_has(call, PCNTR_CALL_MEETS) ||
           (pcntr_call_has(call, PCNTR_CALL_CLOSES) && !pcntr_call_has(call, PCNTR_CALL_LOCKS | PCNTR_CALL_EXPOSES));
}

/* The first due call past `call`. A meeting's are 1, 2, 4, 7, 11, 17, ..., which no period of a loop divides. */
static uint64_t due_after(const struct pcntr_site *site, uint64_t call)
{
    uint64_t due = site->ends_exchanges ? 1 : SECOND_DUE_TRANSFER;
    while (due <= call)
        due = site->ends_exchanges ? due + due / 2 + 1 : due * DUE_TRANSFERS_GROW_BY;
    return due;
}

/* A loop that polls is waiting, so slowing it costs the program little. */
static void charge_call(const struct pcntr_site *site)
{
    bool polls = site == current.last_site && pcntr_call_has(site->call, PCNTR_CALL_POLLS);
    current.last_site = site;
    if (polls && ++current.calls % POLLS_PER_ROW)
        return;
    spent += pcntr_closeup_rows_have_fabric() ? COST_OF_CALL + COST_OF_FABRIC : COST_OF_CALL;
    /* A transfer pays with its row. */
    if (!site->transfers && (polls || ++current.calls % 4 == 0))
        current.rows_left = pcntr_ahead(current.rows_left, 1);
}

static bool entering(struct pcntr_site *site)
{
    uint64_t call = pcntr_site_calls(site) + 1;
    if (!is_open() && call < site->closeup_due)
        return false;
    bool is_new = !site->closeup_due, transfers = site->transfers;
    if (is_new) {
        site->ends_exchanges = ends_exchanges(site->call);
        site->closeup_due = site->ends_exchanges || transfers ? call : UINT64_MAX;
    }
    bool is_due = call == site->closeup_due;
    if (call > site->closeup_due || (transfers && (is_due || call > site->closeup_due / 4)))
        site->closeup_due = due_after(site, transfers ? 4 * call : call);
    pcntr_lock();
    if (current.site && !current.rows_left && !site->ends_exchanges)
        finish(NULL, pcntr_now());
    else if (!current.site && transfers && is_due)
        begin(site, call, is_new, pcntr_now());
    if (current.site) {
        current.new_sites += is_new && transfers;
        charge_call(site);
        if (pcntr_closeup_rows_have_fabric())
            sample_in_call(NULL);
    }
    pcntr_unlock();
    /* A meeting that is due opens one when it returns. */
    return is_open() || (is_due && site->ends_exchanges);
}

static bool counting(struct pcntr_shard *shard)
{
    if (!is_open())
        return false;
    pcntr_lock();
    uint64_t now = pcntr_now();
    if (current.site && !pcntr_closeup_rows_follow(shard->context, now)) {
        /* A context that the program has not registered is left out; one too many ends the close-up. */
        if (shard->context->series.link)
            finish(NULL, now);
    } else if (current.site && !current.start_ns) {
        current.start_ns = now;
    }
    if (is_open())
        return true;
    pcntr_unlock();
    return false;
}

/* The warm-up is not worth a look. */
static void ask_for_looks(uint64_t now)
{
    if (current.next_look_ns || current.looks || current.new_sites || !pcntr_closeup_rows_have_fabric() ||
        looks + LOOKS_PER_CLOSEUP / 2 > allowance(LOOKS_PER_SECOND, now))
        return;
    current.next_look_ns = now + PCNTR_FINEST_INTERVAL;
    if (collector_wake_up)
        pthread_cond_signal(collector_wake_up);
}

static void counted(struct pcntr_site *site)
{
    if (current.site)
        sample_in_call(site);
    if (current.site && current.start_ns)
        ask_for_looks(current.start_ns);
    pcntr_unlock();
}

/* One that has seen no transfer moves on to the next stretch. One that saw a site's first call is followed by another,
 * since a first call is a warm-up. */
static void meeting_returned(struct pcntr_site *site)
{
    uint64_t call = pcntr_site_calls(site), now = pcntr_now();
    bool is_due = call == site->closeup_due, was_open = current.site;
    bool was_empty = was_open && !current.start_ns;
    bool follows_warm_up = was_open && (current.new_sites || (was_empty && current.follows_warm_up));
    int empty_stretches = was_empty && !is_due ? current.empty_stretches + 1 : 0;
    if (is_due)
        site->closeup_due = due_after(site, call);
    finish(site, now);
    if (is_due || ((was_empty || follows_warm_up) && empty_stretches < MOST_EMPTY_STRETCHES)) {
        begin(site, call, follows_warm_up, now);
        current.empty_stretches = empty_stretches;
        current.follows_warm_up = follows_warm_up;
    }
}

static bool returned(struct pcntr_site *site)
{
    pcntr_lock();
    if (current.site)
        sample_in_call(site);
    if (site && site->ends_exchanges)
        meeting_returned(site);
    pcntr_unlock();
    return is_open();
}

uint64_t pcntr_closeups_look(pthread_cond_t *wake_up)
{
    collector_wake_up = wake_up;
    if (!current.site || !current.rows_left || !pcntr_closeup_rows_have_fabric())
        return UINT64_MAX;
    uint64_t now = pcntr_now();
    sample(NULL, now);
    if (current.next_look_ns && now >= current.next_look_ns) {
        looks++;
        bool goes_on = ++current.looks < LOOKS_PER_CLOSEUP && looks < allowance(LOOKS_PER_SECOND, now);
        current.next_look_ns =
            goes_on ? now + pcntr_max(PCNTR_FINEST_INTERVAL, (now - current.start_ns) / LOOKS_PER_AGE) : 0;
    }
    return current.next_look_ns ? current.next_look_ns : UINT64_MAX;
}

static void context_closing(struct pcntr_context *context)
{
    if (current.site)
        sample(NULL, pcntr_now());
    pcntr_closeup_rows_forget(context);
}

static bool drain(struct pcntr_rows *rows)
{
    pcntr_lock();
    pcntr_move_rows(rows, rows->table == pcntr_closeups_table ? &finished_rows : &finished_exchanges);
    pcntr_unlock();
    return false;
}

void pcntr_closeups_start(struct pcntr_budget *budget)
{
    static const struct pcntr_closeup_hooks hooks = {entering, counting, counted, returned};
    static struct pcntr_extension for_rows = {.context_closing = context_closing, .drain = drain};
    static struct pcntr_extension for_exchanges = {.table = &exchanges_table, .drain = drain};
    if (!pcntr_settings()->closeups)
        return;
    finished_rows.table = for_rows.table = pcntr_closeups_table;
    finished_exchanges.table = &exchanges_table;
    pcntr_extend(&for_rows);
    pcntr_extend(&for_exchanges);
    output_budget = budget;
    /* Sites that were armed before there were hooks have no due call yet. */
    if (!pcntr_closeup_hooks)
        pcntr_disarm_sites();
    PCNTR_STORE(pcntr_closeup_hooks, &hooks);
}

void pcntr_closeups_stop(uint64_t now)
{
    if (current.site)
        sample(NULL, now);
    finish(NULL, now);
    output_budget = NULL;
}

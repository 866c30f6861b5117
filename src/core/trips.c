#include "core/trips.h"

#include "base/settings.h"
#include "core/extension.h"

/* Clocks that are 100 ppm apart part by 10 us in this time. */
#define RENEWAL (100 * PCNTR_MILLISECOND)
#define SHORTEST_PERIOD (8 * PCNTR_MILLISECOND)
#define BRIEF_GAP (125 * PCNTR_MICROSECOND)

enum {
    INTERVALS_PER_RENEWAL = 8,
    RENEWALS_BEFORE_LARGE = 8,
    FIRST_MEETINGS = 16,
    FIRST_TRANSFERS = 16,
    YOUNG_ROWS_PER_AGE = 32,
    OLD_ROWS_PER_AGE = 2048,
    FURTHER_ROWS_PER_DOUBLING = 256,
    OUTPUT_PER_ROW = 1024, /* a twentieth of PCNTR_MAX_OUTPUT, which the collector's budget leaves */
    SMALL_BYTES = 1024,
    RANKS = 32,
};

enum kind { SMALL_MEETING, MEETING, SEND, SMALL_RECEIVE, RECEIVE, ROUND_TRIP };

static const char *const kind_names[] = {
    [SMALL_MEETING] = "small_meeting", [MEETING] = "meeting", [SEND] = "send",
    [SMALL_RECEIVE] = "small_receive", [RECEIVE] = "receive", [ROUND_TRIP] = "round_trip"};

PCNTR_DECLARE_TABLE(trips, {.name = "time_ns"}, {.name = "pe"}, {.name = "end_ns"},
                    {"trip", PCNTR_NAME, .names = kind_names}, {.name = "id"});

bool pcntr_may_span_hosts;
uintptr_t pcntr_wake_ups;

static struct pcntr_rows waiting = {.table = &trips_table};
static struct pcntr_shared_exit latest_exit;

/* Of the meetings of all PEs: how many there were, and when the last of each rank or a higher one ended. */
static struct history {
    uint64_t count;
    uint64_t ended_ns[RANKS];
} small_meetings, other_meetings;

static bool drain(struct pcntr_rows *taken)
{
    pcntr_lock();
    pcntr_move_rows(taken, &waiting);
    pcntr_unlock();
    return false;
}

void pcntr_trips_start(void)
{
    static struct pcntr_extension extension = {.table = &trips_table, .drain = drain};
    pcntr_may_span_hosts = true;
    pcntr_extend(&extension);
}

struct pcntr_shared_exit pcntr_latest_shared_exit(void)
{
    return latest_exit;
}

static void add_row(enum kind kind, uint64_t id, uint64_t began_ns, uint64_t ended_ns)
{
    static uint64_t rows;
    pcntr_lock();
    if (rows++ < pcntr_settings()->max_output / OUTPUT_PER_ROW)
        PCNTR_ADD_ROW(&waiting, trips, began_ns, (uint64_t)pcntr_process.pe, ended_ns, kind, id & PCNTR_KEY_MASK);
    pcntr_unlock();
}

/* For all but the meetings of the whole job, which have a pace of their own. */
static void add_further_row(enum kind kind, uint64_t id, uint64_t began_ns, uint64_t ended_ns)
{
    static uint64_t rows;
    uint64_t doublings = 64 - (uint64_t)__builtin_clzll(1 + began_ns / PCNTR_SECOND);
    if (PCNTR_LOAD(rows) >= doublings * FURTHER_ROWS_PER_DOUBLING)
        return;
    __atomic_fetch_add(&rows, 1, __ATOMIC_RELAXED);
    add_row(kind, id, began_ns, ended_ns);
}

void pcntr_trip_begins(struct pcntr_thread *thread)
{
    struct pcntr_trips *trips = &thread->trips;
    trips->site = pcntr_current_site(thread);
    trips->call = trips->site ? pcntr_site_calls(trips->site) : 0;
    trips->began_ns = pcntr_now();
}

uint64_t pcntr_trip_began_ns(const struct pcntr_thread *thread)
{
    const struct pcntr_trips *trips = &thread->trips;
    const struct pcntr_site *site = pcntr_current_site(thread);
    return site && site == trips->site && pcntr_site_calls(site) == trips->call ? trips->began_ns : 0;
}

static uint64_t payload_so_far(const struct pcntr_site *site)
{
    return site->payload ? PCNTR_LOAD(site->payload->bytes) : 0;
}

void pcntr_time_meeting(struct pcntr_thread *thread, uint64_t id, bool is_of_all, enum pcntr_role part)
{
    struct pcntr_trips *trips = &thread->trips;
    const struct pcntr_site *site = pcntr_current_site(thread);
    if (!site)
        return;
    trips->is_of_all = is_of_all;
    trips->meeting = id | UINT64_C(1) << RANKS;
    trips->part = part;
    trips->payload_bytes = payload_so_far(site);
    pcntr_trip_begins(thread);
}

/* For how long no meeting has ranked as high as this one. Ranks are random, and each is half as common as the one
 * below. So all PEs pick the same meetings, at any rate of them, unless a gap is within their skew of the limit. */
static uint64_t time_unrivalled(struct history *history, uint64_t id, uint64_t now)
{
    int rank = __builtin_ctzll(id | UINT64_C(1) << (RANKS - 1));
    uint64_t gap = pcntr_ahead(now, PCNTR_LOAD(history->ended_ns[rank]));
    for (; rank >= 0; rank--)
        PCNTR_STORE(history->ended_ns[rank], now);
    return gap;
}

static bool is_among_first(struct history *history)
{
    uint64_t count = PCNTR_LOAD(history->count);
    PCNTR_STORE(history->count, count + 1);
    return count < FIRST_MEETINGS;
}

/* A rank that recurs within a fraction of a millisecond is never picked, so a busy site times only the higher ones.
 * Each wake-up ends that, since the meeting after a pause is picked whatever its rank. */
static void keep_pace(struct pcntr_site_pace *pace, uint64_t now)
{
    uintptr_t wake_up = PCNTR_LOAD(pcntr_wake_ups);
    uint64_t gap = now - pace->timed_ns;
    if (wake_up != pace->wake_up)
        pace->low_ranks = 0;
    else if (gap < BRIEF_GAP)
        pace->low_ranks = 2 * pace->low_ranks + 1;
    else if (gap > 2 * BRIEF_GAP)
        pace->low_ranks /= 2;
    pace->wake_up = wake_up;
    pace->timed_ns = now;
}

/* Returns whether the meeting is due a row. */
static bool follow_meetings_of_all(struct pcntr_site *site, uint64_t id, bool is_small, uint64_t now)
{
    struct history *history = is_small ? &small_meetings : &other_meetings;
    uint64_t gap = time_unrivalled(history, id, now), small_ns = PCNTR_LOAD(small_meetings.ended_ns[0]);
    bool is_early = is_among_first(history);
    if (!is_early)
        keep_pace(&site->pace, now);
    /* PEs leave a large meeting far apart, so it counts only where there is no small one. */
    if (!is_small && small_ns && now < small_ns + RENEWALS_BEFORE_LARGE * RENEWAL)
        return is_early;
    if (is_early || gap >= pcntr_max(RENEWAL, INTERVALS_PER_RENEWAL * pcntr_settings()->interval_ns)) {
        pcntr_lock();
        latest_exit = (struct pcntr_shared_exit){id, now};
        pcntr_unlock();
    }
    uint64_t period = pcntr_max(pcntr_min(now / YOUNG_ROWS_PER_AGE, PCNTR_SECOND), now / OLD_ROWS_PER_AGE);
    return is_early || gap >= pcntr_max(period, SHORTEST_PERIOD);
}

void pcntr_meeting_has_ended(struct pcntr_thread *thread, bool alike)
{
    struct pcntr_trips *trips = &thread->trips;
    uint64_t now = pcntr_now(), began_ns = pcntr_trip_began_ns(thread), id = trips->meeting;
    trips->meeting = 0;
    uint64_t bytes = payload_so_far(trips->site) - trips->payload_bytes;
    bool has_size = alike && trips->site->payload;
    /* Nobody need wait for a PE that gives nothing. */
    if (!began_ns || (has_size && !bytes) || (!alike && !trips->is_of_all))
        return;
    bool is_small = pcntr_call_has(trips->site->call, PCNTR_CALL_BARRIER) || (has_size && bytes <= SMALL_BYTES);
    if (trips->part == PCNTR_GIVES)
        pcntr_note_send(id, began_ns);
    else if (trips->part == PCNTR_NEEDS)
        add_further_row(is_small ? SMALL_RECEIVE : RECEIVE, id, began_ns, now);
    else if (!trips->is_of_all)
        add_further_row(is_small ? SMALL_MEETING : MEETING, id, began_ns, now);
    else if (follow_meetings_of_all(pcntr_marked_site(thread->marker), id, is_small, now))
        add_row(is_small ? SMALL_MEETING : MEETING, id, began_ns, now);
}

void pcntr_note_send(uint64_t id, uint64_t began_ns)
{
    if (began_ns)
        add_further_row(SEND, id, began_ns, PCNTR_UNKNOWN);
}

void pcntr_note_receive(const struct pcntr_thread *thread, uint64_t id, uint64_t bytes)
{
    uint64_t now = pcntr_now(), began_ns = pcntr_trip_began_ns(thread);
    add_further_row(bytes <= SMALL_BYTES ? SMALL_RECEIVE : RECEIVE, id, began_ns ? began_ns : now, now);
}

void pcntr_follow_transfer(struct pcntr_thread *thread, const struct pcntr_shard *shard, int rank,
                           enum pcntr_direction direction, uint64_t bytes)
{
    struct pcntr_trips *trips = &thread->trips;
    uint64_t began_ns = pcntr_trip_began_ns(thread);
    if (!began_ns || trips->call >= FIRST_TRANSFERS || !bytes || bytes > SMALL_BYTES)
        return;
    int pe = pcntr_group_pe(shard->group, rank);
    if (pe == PCNTR_NO_PE || pe == pcntr_process.pe)
        return;
    trips->shard = shard;
    trips->direction = direction;
    trips->target = pe;
    trips->issued_ns = began_ns;
    pcntr_update_watch(thread);
}

void pcntr_look_at_transfer(struct pcntr_thread *thread)
{
    struct pcntr_trips *trips = &thread->trips;
    const struct pcntr_shard *shard = trips->shard;
    if (pcntr_shard_has_pending(shard, trips->direction) ||
        (trips->direction == PCNTR_WRITE && PCNTR_LOAD(shard->handle) != PCNTR_NO_HANDLE &&
         PCNTR_LOAD(shard->delivered) != pcntr_shard_issued(shard, PCNTR_WRITE)))
        return;
    /* In a meeting, word that the transfer has arrived need not come back. */
    if (!pcntr_call_has(pcntr_marked_site(thread->marker)->call, PCNTR_CALL_MEETS))
        add_further_row(ROUND_TRIP, (uint64_t)trips->target, trips->issued_ns, pcntr_now());
    trips->shard = NULL;
    pcntr_update_watch(thread);
}

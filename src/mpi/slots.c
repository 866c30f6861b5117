#include "mpi/slots.h"

#include "base/log.h"
#include "base/memory.h"
#include "mpi/collectives.h"

enum { RECORDS_SEARCHED = 16, RECORDS_READ = 1024 };

struct pcntr_slot pcntr_slots[1 << PCNTR_SLOT_BITS];
struct pcntr_record *pcntr_spare_records;
bool pcntr_slots_are_locked;
struct pcntr_berth pcntr_berths[PCNTR_BERTHS];

static struct pcntr_berth *used_berths[PCNTR_BERTHS];
static int used_count;

static bool has_spare_record(void)
{
    struct pcntr_record *record = pcntr_spare_records ? NULL : pcntr_allocate(sizeof *record);
    if (record)
        pcntr_record_give_back(record);
    if (!pcntr_spare_records)
        pcntr_warn_out_of_memory();
    return pcntr_spare_records;
}

struct pcntr_record *pcntr_record_take(void)
{
    struct pcntr_record *record = has_spare_record() ? pcntr_spare_records : NULL;
    if (record)
        pcntr_spare_records = record->next;
    return record;
}

/* Moves the message of a slot into a ring. False if memory ran out. */
static bool begin_ring(struct pcntr_slot *slot)
{
    struct pcntr_record *record = pcntr_record_take();
    if (!record)
        return false;
    PCNTR_NOTE(record->next, record->previous = record);
    PCNTR_NOTE(record->handle, slot->handle);
    PCNTR_NOTE(record->variable, slot->variable);
    PCNTR_NOTE(record->operation, PCNTR_USUAL);
    pcntr_usual_copy(&record->usual, &slot->message, slot->message.step);
    PCNTR_STORE(slot->oldest, record);
    PCNTR_STORE(slot->handle, PCNTR_HAS_RING);
    return true;
}

struct pcntr_record *pcntr_record_add(uint64_t handle, const void *variable, enum pcntr_operation operation)
{
    struct pcntr_slot *slot = pcntr_slot_of(handle);
    bool has_room = (slot->handle <= PCNTR_HAS_RING || begin_ring(slot)) && has_spare_record();
    return has_room ? pcntr_record_link(slot, handle, variable, operation) : NULL;
}

static struct pcntr_record *find_in_slot(uint64_t handle, const void *variable)
{
    struct pcntr_slot *slot = pcntr_slot_of(handle);
    if (pcntr_record_in_front(slot, handle, variable))
        return slot->oldest;
    if (slot->handle != PCNTR_HAS_RING)
        return slot->handle == handle && begin_ring(slot) ? slot->oldest : NULL;
    struct pcntr_record *first = slot->oldest;
    while (first->handle != handle)
        if ((first = first->next) == slot->oldest)
            return NULL;
    struct pcntr_record *forwards = first;
    struct pcntr_record *backwards = slot->oldest->previous;
    for (int step = 0; step < RECORDS_SEARCHED; step++, forwards = forwards->next, backwards = backwards->previous) {
        if (forwards->variable == variable && forwards->handle == handle)
            return forwards;
        if (backwards->variable == variable && backwards->handle == handle)
            return backwards;
        if (forwards == backwards || forwards->next == backwards)
            break;
    }
    return first;
}

struct pcntr_record *pcntr_record_abandoned(uint64_t handle)
{
    struct pcntr_record *oldest = pcntr_slot_of(handle)->oldest, *record = oldest;
    while (record && !(record->abandoned && record->handle == handle))
        record = record->next == oldest ? NULL : record->next;
    return record;
}

void pcntr_berth_use(struct pcntr_berth *berth)
{
    PCNTR_STORE(berth->handle, PCNTR_FREE_BERTH);
    PCNTR_STORE(used_berths[used_count], berth);
    PCNTR_STORE(used_count, used_count + 1);
}

/* Any thread. */
static struct pcntr_berth *search_berths(uint64_t handle)
{
    for (int at = 0, count = PCNTR_LOAD(used_count); at < count; at++)
        if (PCNTR_LOAD(used_berths[at]->handle) == handle)
            return used_berths[at];
    return NULL;
}

struct pcntr_record *pcntr_record_find(uint64_t handle, const void *variable)
{
    struct pcntr_berth *berth = pcntr_berth_of(variable);
    if (handle <= PCNTR_FREE_BERTH)
        return NULL;
    if (!pcntr_berth_holds(berth, handle, variable, pcntr_mpi_threads_run_at_once)) {
        struct pcntr_record *record = find_in_slot(handle, variable);
        if (record || !(berth = search_berths(handle)))
            return record;
        PCNTR_STORE(pcntr_notes_of(berth->site)->free_berth, PCNTR_NO_HANDLE);
    }
    struct pcntr_record *record = pcntr_record_add(handle, variable, PCNTR_USUAL);
    if (record)
        pcntr_usual_copy(&record->usual, &berth->message, berth->message.step);
    PCNTR_STORE(berth->handle, PCNTR_FREE_BERTH);
    return record;
}

static void await_target(const struct pcntr_record *record, struct pcntr_needs *needs)
{
    const struct pcntr_group *group = PCNTR_LOAD(record->group);
    int rank = PCNTR_LOAD(record->rank);
    int pe = group && rank < group->size ? pcntr_group_pe(group, rank) : PCNTR_NO_PE;
    if (pe != PCNTR_NO_PE)
        pcntr_needs_add(needs, (struct pcntr_need){.peer = pe, .kind = PCNTR_MAY_NEED_STEP});
}

static void add_needs(const struct pcntr_record *record, struct pcntr_needs *needs)
{
    enum pcntr_operation operation = PCNTR_LOAD(record->operation);
    struct pcntr_need need = pcntr_need_read(&record->need);
    if (operation == PCNTR_COLLECTIVE && need.kind == PCNTR_NEEDS_STEP)
        need.kind = PCNTR_NEEDS_POSTED;
    if (operation == PCNTR_USUAL)
        pcntr_usual_awaited(&record->usual, needs);
    else if (operation == PCNTR_COLLECTIVE)
        pcntr_mpi_collective_awaited(needs, need, PCNTR_LOAD(record->neighbours_of));
    else if (operation == PCNTR_ONE_SIDED)
        await_target(record, needs);
    else if (operation == PCNTR_MESSAGE && need.kind != PCNTR_NEED_KINDS)
        pcntr_needs_add(needs, need);
}

static bool await_in_slot(uint64_t handle, const void *variable, struct pcntr_needs *needs)
{
    const struct pcntr_slot *slot = pcntr_slot_of(handle);
    if (PCNTR_LOAD(slot->handle) == handle) {
        pcntr_usual_awaited(&slot->message, needs);
        return true;
    }
    const struct pcntr_record *oldest = PCNTR_LOAD(slot->oldest), *record = oldest, *found = NULL;
    for (int step = 0; record && step < RECORDS_READ; step++) {
        bool is_its_own = PCNTR_LOAD(record->variable) == variable;
        if (PCNTR_LOAD(record->handle) == handle && (is_its_own || !found)) {
            found = record;
            if (is_its_own)
                break;
        }
        if ((record = PCNTR_LOAD(record->next)) == oldest)
            break;
    }
    if (!found)
        return false;
    add_needs(found, needs);
    const struct pcntr_record *other_half = PCNTR_LOAD(found->other_half);
    if (other_half)
        add_needs(other_half, needs);
    return true;
}

bool pcntr_request_awaited(uint64_t handle, const void *variable, struct pcntr_needs *needs)
{
    const struct pcntr_berth *berth = pcntr_berth_of(variable);
    if (handle <= PCNTR_FREE_BERTH)
        return false;
    if (PCNTR_LOAD(berth->handle) != handle) {
        if (await_in_slot(handle, variable, needs))
            return true;
        berth = search_berths(handle);
    }
    if (berth)
        pcntr_usual_awaited(&berth->message, needs);
    return berth;
}

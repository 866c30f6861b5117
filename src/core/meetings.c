#include "core/meetings.h"

enum { MOST_DESCRIBED = 256, MOST_MEMBERS_LISTED = 256, MOST_ENDED = 8 };

/* A PE that has skipped a collective often goes on to free the communicator. */
static struct pcntr_meetings ended[MOST_ENDED];
static uint64_t ended_count;

void pcntr_meetings_start(struct pcntr_meetings *meetings, uint64_t key, const char *kind, uint32_t site,
                          const struct pcntr_group *members)
{
    if (!meetings->kind || (members && !meetings->members.size)) {
        pcntr_lock();
        meetings->kind = kind;
        meetings->steps.site = site;
        meetings->members = members ? *members : (struct pcntr_group){0};
        pcntr_unlock();
    }
    pcntr_steps_start(&meetings->steps, key, PCNTR_COUNTS_MEETINGS);
}

void pcntr_meetings_end(struct pcntr_meetings *meetings)
{
    if (!meetings->steps.link)
        return;
    pcntr_steps_end(&meetings->steps);
    pcntr_lock();
    struct pcntr_meetings *copy = &ended[ended_count++ % MOST_ENDED];
    *copy = *meetings;
    copy->members = (struct pcntr_group){0};
    pcntr_unlock();
}

static void add_members(struct pcntr_document *document, const struct pcntr_group *group)
{
    if (group->size && (!group->members || group->size <= MOST_MEMBERS_LISTED))
        pcntr_describe_group(document, "group", group);
}

static void add_meetings(struct pcntr_document *document, const struct pcntr_meetings *meetings)
{
    uint64_t count = PCNTR_LOAD(meetings->steps.count);
    pcntr_doc_object(document, NULL);
    pcntr_doc_number(document, "key", meetings->steps.key & PCNTR_KEY_MASK);
    pcntr_doc_text(document, "kind", meetings->kind);
    pcntr_doc_optional(document, "site", meetings->steps.site, meetings->steps.site);
    add_members(document, &meetings->members);
    pcntr_doc_number(document, "count", count);
    pcntr_doc_list(document, "recent");
    for (uint64_t step = pcntr_ahead(count, PCNTR_RECENT_MEETINGS) + 1; step <= count; step++) {
        const struct pcntr_meeting *meeting = &meetings->recent[step % PCNTR_RECENT_MEETINGS];
        const struct pcntr_site *site = PCNTR_LOAD(meeting->site);
        int root = PCNTR_LOAD(meeting->root);
        pcntr_doc_list(document, NULL);
        pcntr_doc_text(document, NULL, site ? site->call->name : NULL);
        pcntr_doc_optional(document, NULL, site, site ? site->id : 0);
        pcntr_doc_optional(document, NULL, root >= 0, (uint64_t)root);
        pcntr_doc_end(document);
    }
    pcntr_doc_end(document);
    pcntr_doc_end(document);
}

/* Past the limit, only the world's and those of the newest groups. */
bool pcntr_describe_meetings(struct pcntr_document *standstill)
{
    uint64_t count = 0;
    pcntr_doc_list(standstill, "meetings");
    PCNTR_EACH (steps, pcntr_step_counters) {
        const struct pcntr_meetings *meetings = (const struct pcntr_meetings *)steps;
        if (steps->counted == PCNTR_COUNTS_MEETINGS &&
            (++count <= MOST_DESCRIBED || strcmp(meetings->kind, "world") == 0))
            add_meetings(standstill, meetings);
    }
    for (uint64_t at = 0; at < pcntr_min(ended_count, MOST_ENDED); at++)
        add_meetings(standstill, &ended[at]);
    pcntr_doc_end(standstill);
    return count <= MOST_DESCRIBED;
}

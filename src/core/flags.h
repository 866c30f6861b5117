/* What a wait or test for a flag compares. The flag itself is read only in a standstill, and through the kernel. */
#ifndef PCNTR_FLAGS_H
#define PCNTR_FLAGS_H

#include "base/document.h"
#include "core/site.h"

enum pcntr_comparison { PCNTR_EQ, PCNTR_NE, PCNTR_GT, PCNTR_GE, PCNTR_LT, PCNTR_LE, PCNTR_COMPARISONS };

struct pcntr_flag_wait {
    uintptr_t address;
    uint64_t count;
    uintptr_t excluded; /* an array of int, or 0 */
    uint64_t wanted;    /* or the address of an array of them */
    uint8_t size;
    uint8_t comparison;
    bool is_signed;
    bool is_vector;
};

/* A thread's latest. All zeros before its first. */
struct pcntr_flag_note {
    const struct pcntr_site *site;
    struct pcntr_flag_wait wait;
    bool has_before;
    uint64_t before; /* what was last wanted otherwise, of this flag or at this site: the side that it comes from */
};

/* Before the call. It uses the site's source_cache. */
PCNTR_INLINE void pcntr_note_flag(struct pcntr_flag_note *note, struct pcntr_site *site, struct pcntr_flag_wait wait)
{
    bool is_same_flag = note->wait.address == wait.address;
    if (!is_same_flag || note->wait.wanted != wait.wanted) {
        note->has_before = is_same_flag ? !note->wait.is_vector : site->source_cache[0] != PCNTR_NO_HANDLE;
        note->before = is_same_flag ? note->wait.wanted : site->source_cache[1];
        site->source_cache[0] = wait.address;
        site->source_cache[1] = wait.wanted;
    }
    note->wait = wait;
    PCNTR_STORE(note->site, site);
}

/* Adds the list `flags`, with the first few that do not have the wanted value. Any thread. */
void pcntr_describe_flags(struct pcntr_document *document, const struct pcntr_flag_note *note);

#endif

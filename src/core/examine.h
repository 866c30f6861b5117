/* Counts a call at its site on the slow path, and examines it if the site's countdown has run out. */
#ifndef PCNTR_EXAMINE_H
#define PCNTR_EXAMINE_H

#include "core/site.h"

/* For a call that moves nothing. */
void pcntr_site_count_call(struct pcntr_site *site);

void pcntr_site_count_transfer(struct pcntr_site *site, const struct pcntr_shard *shard, int rank, uint64_t bytes);

/* Whether the call that the site counted last was examined. The site's own thread only, as for the next. */
PCNTR_INLINE bool pcntr_site_is_examined(const struct pcntr_site *site)
{
    return site && site->granted - (uint64_t)site->countdown == site->examined_calls;
}

/* That call's data lay in so many blocks. */
void pcntr_site_note_blocks(struct pcntr_site *site, uint64_t blocks, uint64_t bytes);

/* That call was an accumulate that only read. */
void pcntr_site_note_no_op(struct pcntr_site *site);

#endif

/* Who this process is: its launch, job, host and command line. */
#ifndef PCNTR_IDENTITY_H
#define PCNTR_IDENTITY_H

#include "base/document.h"
#include "collector/output/directory.h"

struct pcntr_launcher_rank {
    int pe;
    int pes;
};

struct pcntr_identity {
    struct pcntr_destination destination;
    uint64_t launcher; /* a hash that this launch shares with the processes it spawns; 0 if unknown */
    uint64_t launch;   /* a hash that tells this launch from every other; 0 if nothing does */
    bool may_be_under_hydra;
    bool was_spawned;
    int pes;
    struct pcntr_launcher_rank launched_as; /* what the launcher says, if the runtime says that the job has one PE */
    unsigned restarts;                      /* of the batch job */
    char job[64];
    char step[64];
};

extern struct pcntr_identity pcntr_identity;

/* Reads the environment, so it belongs in the thread that initializes the runtime. */
void pcntr_identify(struct pcntr_identity *self, int pe, int pes);

/* The same before init, with the rank and size that the launcher gives. False if it gives none. */
bool pcntr_identify_by_launcher(struct pcntr_identity *self);

/* Whether the launcher says that all PEs are on this host. */
bool pcntr_launched_on_one_host(int pes);

/* Whether the launcher calls this process rank 0, or says nothing. */
bool pcntr_launched_first(void);

/* The rest read /proc, so they are for the file thread. */

/* Completes what pcntr_identify began. */
const struct pcntr_destination *pcntr_find_destination(struct pcntr_identity *self);

/* Adds `host`, `pid`, `command` and `job`; and `launched_as` if the launcher started more processes than the one PE. */
void pcntr_describe_process(struct pcntr_document *metadata, const struct pcntr_identity *self);

/* A text that is equal on processes that share a monotonic clock. */
void pcntr_describe_clock_domain(struct pcntr_document *metadata, const char *key);

#endif

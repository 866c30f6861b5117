/* Counts any two-sided message, on the slow path. usual.h has the fast one. */
#ifndef PCNTR_MPI_MESSAGES_H
#define PCNTR_MPI_MESSAGES_H

#include "core/events.h"
#include "core/trips.h"
#include "mpi/bounds.h"
#include "mpi/communicators.h"
#include "mpi/datatypes.h"
#include "mpi/statuses.h"
#include "mpi/tallies.h"

#pragma GCC visibility push(hidden)

/* One send or receive. */
struct pcntr_mpi_message {
    struct pcntr_mpi_communicator *any_source_of; /* held until the message is dropped */
    MPI_Comm handle;
    uint64_t key;
    uint64_t bytes;                     /* of its buffer */
    uint64_t serial;                    /* 0 until it has begun */
    uint64_t posted_ns;                 /* with PCNTR_WAITS */
    uint64_t step;                      /* how many matching calls the peer must have made; 0 if that is unknown */
    struct pcntr_site_payload *payload; /* of the site that began it */
    struct pcntr_tally *tally;          /* that counted its beginning, or NULL */
    uint32_t posted_site;               /* with PCNTR_WAITS */
    uint32_t communicator;
    int rank;
    int pe;
    int tag;
    enum pcntr_side side;
    bool counts;        /* not for MPI_PROC_NULL, or a rank that the library will refuse */
    uint8_t as_posted;  /* an enum pcntr_unknown_size: why no status will say what a receive got */
    bool begins_early;  /* of a matched one: an error in receiving it would end the job */
    bool stepped_early; /* it took its step before a call that could fail, and has not begun */
    bool is_cancelled;  /* the program has asked for that */
    bool matched;       /* by MPI_Mprobe, which did the waiting */
};

/* Fills it in, after the call has succeeded, and returns it. */
struct pcntr_mpi_message *pcntr_mpi_message_of(struct pcntr_mpi_message *message, enum pcntr_side side, MPI_Comm handle,
                                               int rank, int tag, uint64_t bytes);

/* Before a blocking call. Returns whether the message may begin at once, because an error would end the job. */
bool pcntr_mpi_message_describe_early(struct pcntr_mpi_message *message, enum pcntr_side side, MPI_Comm handle,
                                      int rank, int tag);

/* Otherwise it takes its step at once, so that its peer is not thought to wait for it. */
void pcntr_mpi_message_steps_early(struct pcntr_thread *thread, struct pcntr_mpi_message *message);

/* It then begins once the call has succeeded. */
void pcntr_mpi_message_begins_late(struct pcntr_thread *thread, struct pcntr_mpi_message *message, uint64_t bytes);

/* Every message passes through these two; a persistent one once for each start. `status` is a receive's, or NULL if
 * there is none to be had. */
void pcntr_mpi_message_begins(struct pcntr_thread *thread, struct pcntr_mpi_message *message);
void pcntr_mpi_message_ends(struct pcntr_thread *thread, const struct pcntr_mpi_message *message,
                            const MPI_Status *status);

/* What it needs from its peer. The kind is PCNTR_NEED_KINDS if that is nothing. */
struct pcntr_need pcntr_mpi_need_of(const struct pcntr_mpi_message *message);

/* Adds that to the thread's needs. */
void pcntr_mpi_message_awaited(struct pcntr_thread *thread, const struct pcntr_mpi_message *message);

/* Before a probe: notes the need of a receive that is posted now. */
void pcntr_mpi_probe_begins(struct pcntr_thread *thread, MPI_Comm handle, int rank, int tag);

/* Those that a wait which never returned may have freed. While there are any, no tally is made ready. */
extern uint64_t pcntr_mpi_abandoned_requests;

/* Makes the thread's tally of that rank ready for usual messages on that side, if it can be. Returns it, or NULL. */
struct pcntr_tally *pcntr_mpi_ready_tally(struct pcntr_thread *thread, enum pcntr_side side, MPI_Comm handle, int rank);

PCNTR_INLINE void pcntr_mpi_message_drop(const struct pcntr_mpi_message *message)
{
    if (message->any_source_of)
        pcntr_mpi_communicator_release(message->any_source_of);
}

/* After a probe found a message. With `takes`, the probe has also matched it. Needs `thread->waits`. */
void pcntr_mpi_probed(struct pcntr_thread *thread, MPI_Comm handle, const MPI_Status *status, bool takes);

/* Only the status says who sent how much, so the call gets one even where the program ignores it. */
#define PCNTR_KEEP_STATUS(argument)                                                                                    \
    MPI_Status own_status;                                                                                             \
    if ((MPI_Status *)(argument) == MPI_STATUS_IGNORE)                                                                 \
    (argument) = (uintptr_t)&own_status

/* A blocking call's message is pending while the call lasts, unless the call could fail and return. Only a subscriber
 * needs the size this early. */
#define PCNTR_BEGIN_MESSAGE(message, side, handle, rank, tag, count, datatype)                                         \
    struct pcntr_mpi_message message;                                                                                  \
    if (pcntr_mpi_message_describe_early(&(message), side, handle, rank, tag)) {                                       \
        if (pcntr_is_wanted(PCNTR_EVENT_REQUEST_BEGIN))                                                                \
            (message).bytes = pcntr_mpi_ask_bytes(site, count, datatype);                                              \
        pcntr_mpi_message_begins(thread, &(message));                                                                  \
    } else {                                                                                                           \
        pcntr_mpi_message_steps_early(thread, &(message));                                                             \
        (message).posted_ns = timed ? pcntr_now() : 0;                                                                 \
    }                                                                                                                  \
    pcntr_mpi_message_awaited(thread, &(message))

#define PCNTR_END_SEND(message, count, datatype)                                                                       \
    (message).bytes = result == MPI_SUCCESS ? pcntr_mpi_ask_bytes(site, count, datatype) : 0;                          \
    if (PCNTR_UNLIKELY(!(message).serial) && result == MPI_SUCCESS)                                                    \
        pcntr_mpi_message_begins_late(thread, &(message), (message).bytes);                                            \
    pcntr_mpi_message_ends(thread, &(message), NULL);                                                                  \
    pcntr_usual_prepare(site, PCNTR_SEND, (message).handle, (message).rank)

#define PCNTR_END_RECEIVE(message, count, datatype, status)                                                            \
    if (PCNTR_UNLIKELY(!(message).serial) && result == MPI_SUCCESS)                                                    \
        pcntr_mpi_message_begins_late(thread, &(message), pcntr_mpi_ask_bytes(site, count, datatype));                 \
    pcntr_mpi_message_ends(thread, &(message), result == MPI_SUCCESS ? (status) : NULL);                               \
    pcntr_mpi_message_drop(&(message));                                                                                \
    pcntr_usual_prepare(site, PCNTR_RECEIVE, (message).handle, (message).rank)

#pragma GCC visibility pop

#endif

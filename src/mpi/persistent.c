#include "mpi/persistent.h"

#include "base/log.h"
#include "base/memory.h"

struct persistent {
    struct pcntr_usual_message usual; /* its tally is pcntr_no_tally until a start has made one ready */
    struct pcntr_mpi_message message;
    struct pcntr_mpi_collective collective; /* its communicator is held, or NULL for a message */
    struct pcntr_steps starts;              /* of a collective, since ranks may start several in different orders */
    bool has_size;
};

uintptr_t pcntr_mpi_has_persistent;

/* By handle. Changing it takes both the lock and that of the slots, so that the collector can read it. */
static struct pcntr_map persistents;

static void drop(struct persistent *own)
{
    pcntr_steps_end(&own->starts);
    pcntr_mpi_message_drop(&own->message);
    if (own->collective.communicator)
        pcntr_mpi_communicator_release(own->collective.communicator);
    pcntr_free(own);
}

PCNTR_INLINE struct persistent *find(uint64_t handle)
{
    bool concurrent = pcntr_mpi_threads_run_at_once;
    pcntr_slots_lock(concurrent);
    struct persistent *own = pcntr_map_get(&persistents, handle);
    pcntr_slots_unlock(concurrent);
    return own;
}

/* `own` can be NULL. */
static void replace(uint64_t handle, struct persistent *own)
{
    pcntr_lock();
    pcntr_slots_lock(pcntr_mpi_threads_run_at_once);
    struct persistent *old = pcntr_map_get(&persistents, handle);
    if (!own && old)
        pcntr_map_remove(&persistents, handle);
    bool is_kept = !own || pcntr_map_put(&persistents, handle, own);
    pcntr_slots_unlock(pcntr_mpi_threads_run_at_once);
    pcntr_unlock();
    if (!is_kept)
        pcntr_warn_out_of_memory();
    if (old || !is_kept)
        drop(is_kept ? old : own);
}

static struct persistent *make(void)
{
    struct persistent *own = pcntr_allocate(sizeof *own);
    PCNTR_STORE(pcntr_mpi_has_persistent, true);
    if (own)
        own->usual.tally = &pcntr_no_tally;
    else
        pcntr_warn_out_of_memory();
    return own;
}

void pcntr_persistent_message(const MPI_Request *request, const struct pcntr_mpi_message *message)
{
    struct persistent *own = make();
    if (own) {
        own->message = *message;
        own->usual.bytes = message->bytes;
        own->usual.tag = message->tag;
        own->usual.kind = message->any_source_of ? PCNTR_FROM_ANY_SOURCE : (int)message->side;
    }
    replace(PCNTR_HANDLE(*request), own);
}

void pcntr_persistent_collective(const MPI_Request *request, struct pcntr_mpi_collective collective,
                                 const uint64_t *bytes)
{
    const struct pcntr_mpi_communicator *communicator = collective.communicator;
    struct persistent *own = communicator ? make() : NULL;
    if (own) {
        uint64_t key = communicator->key ? pcntr_hash(~communicator->key, collective.need.step) : 0;
        pcntr_mpi_communicator_hold(collective.communicator);
        pcntr_steps_start(&own->starts, key, PCNTR_COUNTS_EPOCHS);
        own->collective = collective;
        own->collective.need.key = collective.need.key ? key : 0;
        own->has_size = bytes;
        own->usual.bytes = bytes ? *bytes : 0;
    }
    replace(PCNTR_HANDLE(*request), own);
}

static __attribute__((noinline)) void start_slowly(struct pcntr_site *site, const MPI_Request *request,
                                                   struct persistent *own)
{
    if (own->collective.communicator) {
        own->collective.need.step = pcntr_take_step(&own->starts);
        if (own->has_size)
            pcntr_payload_count(pcntr_payload_of(site), own->usual.bytes, pcntr_mpi_threads_run_at_once);
        pcntr_mpi_collective_posted(request, &own->collective);
        return;
    }
    struct pcntr_mpi_message message = own->message;
    if (message.any_source_of)
        pcntr_mpi_communicator_hold(message.any_source_of);
    pcntr_mpi_request_carries(site->thread, request, &message, NULL);
    /* The communicator can have been freed, and its handle be another's. */
    const struct pcntr_mpi_communicator *communicator = pcntr_mpi_known_communicator(message.handle);
    struct pcntr_tally *tally = communicator && communicator->key == message.key
                                    ? pcntr_mpi_ready_tally(site->thread, message.side, message.handle, message.rank)
                                    : NULL;
    own->usual.tally = tally ? tally : &pcntr_no_tally;
}

PCNTR_INLINE void start(struct pcntr_site *site, const MPI_Request *request, struct persistent *own, bool slow)
{
    if (PCNTR_UNLIKELY(!own))
        return;
    const struct pcntr_tally *tally = own->usual.tally;
    own->usual.payload = site->payload;
    if (!slow && PCNTR_LIKELY(tally->thread == site->thread) && PCNTR_LIKELY(site->payload) &&
        pcntr_tally_stays_ready(tally, own->message.side))
        pcntr_usual_posted(site, &own->usual, request);
    else
        start_slowly(site, request, own);
}

static __attribute__((noinline)) void start_concurrently(struct pcntr_site *site, const MPI_Request *request, bool slow)
{
    start(site, request, find(PCNTR_HANDLE(*request)), slow);
}

void pcntr_persistent_started(struct pcntr_site *site, const MPI_Request *request, bool slow)
{
    if (PCNTR_UNLIKELY(pcntr_mpi_threads_run_at_once))
        start_concurrently(site, request, slow);
    else
        start(site, request, pcntr_map_get(&persistents, PCNTR_HANDLE(*request)), slow);
}

void pcntr_persistent_forget(uint64_t handle)
{
    if (pcntr_is_persistent(handle))
        replace(handle, NULL);
}

bool pcntr_is_persistent(uint64_t handle)
{
    return PCNTR_LOAD(pcntr_mpi_has_persistent) && find(handle);
}

bool pcntr_is_persistent_now(uint64_t handle)
{
    return pcntr_map_get(&persistents, handle);
}

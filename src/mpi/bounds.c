#include "mpi/bounds.h"

#include "core/extension.h"
#include "core/process.h"
#include "mpi/library.h"

#define MISSED_CALLS "some calls inside other calls could not be told from the library's own, and were not counted"

static const char *const size_reasons[] = {
    [PCNTR_WAS_FREED] = "a receive that is freed before it completes counts the size of its buffer",
    [PCNTR_STATUS_IS_UNSET] =
        "this library does not say what an MPI_Isendrecv received, so that counts the size of its "
        "buffer",
    [PCNTR_STATUS_IS_IGNORED] = "a receive that is completed with MPI_STATUSES_IGNORE counts the size of its buffer",
};

bool pcntr_mpi_has_unknown_sizes[PCNTR_COUNT_OF(size_reasons)];
static bool has_missed_messages, has_missed_transfers;

static void add_bound(struct pcntr_document *metadata, const char *counter, const char *fidelity, const char *reason)
{
    pcntr_doc_object(metadata, NULL);
    pcntr_doc_text(metadata, "counter", counter);
    pcntr_doc_text(metadata, "fidelity", fidelity);
    pcntr_doc_text(metadata, "reason", reason);
    pcntr_doc_end(metadata);
}

static void add_metadata(struct pcntr_document *metadata)
{
    pcntr_doc_list(metadata, "message_bounds");
    if (has_missed_messages)
        add_bound(metadata, NULL, "lower bound", MISSED_CALLS);
    for (size_t at = 0; at < PCNTR_COUNT_OF(size_reasons); at++)
        if (pcntr_mpi_has_unknown_sizes[at])
            add_bound(metadata, "bytes_received", "upper bound", size_reasons[at]);
    pcntr_doc_end(metadata);
}

static void raise_flag(bool *flag)
{
    static struct pcntr_extension extension = {.add_metadata = add_metadata};
    if (PCNTR_LOAD(*flag))
        return;
    pcntr_lock();
    PCNTR_STORE(*flag, true);
    pcntr_extend(&extension);
    if (has_missed_transfers)
        pcntr_counts_are_partial(MISSED_CALLS);
    pcntr_metadata_changed();
    pcntr_unlock();
}

void pcntr_mpi_note_unknown_size(enum pcntr_unknown_size reason)
{
    if (reason == PCNTR_STATUS_IS_IGNORED && !PCNTR_LOAD(pcntr_mpi_has_unknown_sizes[reason]))
        pcntr_leave_out(PCNTR_SAFE_SUPPLY_STATUSES, pcntr_mpi_library);
    raise_flag(&pcntr_mpi_has_unknown_sizes[reason]);
}

void pcntr_mpi_note_missed_call(bool transfers)
{
    raise_flag(transfers ? &has_missed_transfers : &has_missed_messages);
}

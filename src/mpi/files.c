#include "mpi/files.h"

#include "base/log.h"
#include "base/memory.h"
#include "mpi/library.h"
#include "mpi/notes.h"

/* By handle. A file orders its collective calls as a communicator does, so each has one that only counts steps. */
static struct pcntr_map files;
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;

void pcntr_mpi_file_opened(MPI_Comm handle, const MPI_File *file)
{
    uint64_t key = pcntr_mpi_known_communicator(handle) ? pcntr_mpi_next_child(handle) : 0;
    if (!file || !key)
        return;
    pcntr_mpi_file_closed(*file);
    struct pcntr_mpi_communicator *own = pcntr_allocate(sizeof *own);
    if (own)
        *own = (struct pcntr_mpi_communicator){.key = key, .references = 1};
    pcntr_mpi_lock(&files_lock);
    bool is_kept = own && pcntr_map_put(&files, PCNTR_HANDLE(*file), own);
    pcntr_mpi_unlock(&files_lock);
    if (is_kept) {
        const struct pcntr_site *site = pcntr_current_site(pcntr_self);
        pcntr_meetings_start(&own->meetings, key, "file", site ? site->id : 0, NULL);
    } else {
        pcntr_free(own);
        pcntr_warn_out_of_memory();
    }
}

void pcntr_mpi_file_closed(MPI_File file)
{
    pcntr_mpi_lock(&files_lock);
    struct pcntr_mpi_communicator *own = pcntr_map_get(&files, PCNTR_HANDLE(file));
    if (own)
        pcntr_map_remove(&files, PCNTR_HANDLE(file));
    pcntr_mpi_unlock(&files_lock);
    if (own) {
        pcntr_meetings_end(&own->meetings);
        pcntr_mpi_communicator_release(own);
    }
}

struct pcntr_mpi_collective pcntr_mpi_file_meets(struct pcntr_thread *thread, MPI_File file)
{
    pcntr_mpi_lock(&files_lock);
    struct pcntr_mpi_collective collective = {.communicator = pcntr_map_get(&files, PCNTR_HANDLE(file))};
    pcntr_mpi_unlock(&files_lock);
    if (collective.communicator) {
        struct pcntr_meetings *meetings = &collective.communicator->meetings;
        uint64_t step = pcntr_note_meeting(meetings, pcntr_take_step(&meetings->steps),
                                           pcntr_marked_site(thread->marker), PCNTR_NO_ROOT);
        collective.need =
            (struct pcntr_need){collective.communicator->key, step, PCNTR_NO_PE, .kind = PCNTR_MAY_NEED_STEP};
    }
    pcntr_begin_needs(thread);
    pcntr_mpi_collective_awaited(&thread->needs, collective.need, NULL);
    return collective;
}

#include "fabric/layer.h"

#include <unistd.h>

#include "fabric/account.h"

static struct pcntr_tap *taps;
static const char *fast_device;

/* The first device of InfiniBand, RoCE, iWARP or EFA, of Slingshot, or of Omni-Path. Listing a folder would take one
 * of the program's descriptors. */
static const char *find_fast_device(void)
{
    static const char *const paths[] = {"/dev/infiniband/uverbs0", "/dev/cxi0", "/dev/hfi1_0"};
    for (size_t at = 0; at < PCNTR_COUNT_OF(paths); at++)
        if (access(paths[at], F_OK) == 0)
            return paths[at];
    return NULL;
}

static void add_metadata(struct pcntr_document *metadata)
{
    bool progress_changed = false;
    pcntr_doc_break(metadata);
    pcntr_doc_object(metadata, "fabric");
    PCNTR_EACH (tap, taps) {
        tap->add_metadata(metadata);
        progress_changed = progress_changed || tap->changes_progress;
    }
    if (fast_device)
        pcntr_doc_text(metadata, "fast_device", fast_device);
    pcntr_doc_flag(metadata, "progress_changed", progress_changed);
    pcntr_doc_end(metadata);
}

/* Runs before any library's destructor. Taking the lock waits for a sample that is under way. */
static void stop_reading(void)
{
    PCNTR_STORE(pcntr_fabric_exiting, true);
    /* With a deadline, since exit may come from a signal handler that interrupted this thread while it held the lock.
     */
    struct timespec deadline = pcntr_timespec(pcntr_clock(CLOCK_REALTIME) + PCNTR_SECOND);
    if (pcntr_is_active() && pthread_mutex_timedlock(&pcntr_mutex, &deadline) == 0)
        pcntr_unlock();
}

void pcntr_layer_join(struct pcntr_tap *tap)
{
    static struct pcntr_extension extension = {.runtime_started = pcntr_accounts_runtime_started,
                                               .context_opened = pcntr_accounts_context_opened,
                                               .context_closing = pcntr_accounts_context_closing,
                                               .add_metadata = add_metadata};
    if (!tap->has_joined) {
        tap->has_joined = true;
        tap->next = taps;
        taps = tap;
        fast_device = find_fast_device();
        /* Once for each tap, since a handler must be registered after the library was loaded to run before it ends. */
        atexit(stop_reading);
        pcntr_extend(&extension);
    }
    pcntr_metadata_changed();
}

#include "mpi/callbacks.h"

#include "base/memory.h"
#include "mpi/bounds.h"
#include "mpi/communicators.h"
#include "mpi/requests.h"
#include "waits/waits.h"

/* What the callback's call will overwrite. */
struct pcntr_outer_call {
    struct pcntr_outer_call *outer_call;
    uintptr_t marker;
    uintptr_t overflow_caller;
    struct pcntr_span span;
    struct pcntr_site *watching;
    struct pcntr_watch watch; /* the callback's call can come from the same site */
    const struct pcntr_site *needs_site;
    uint32_t need_count;
    struct pcntr_need needs[];
};

static const struct pcntr_module *library;
static const struct pcntr_module *next_tool; /* or the library again */

void pcntr_mpi_callbacks_start(void)
{
    library = pcntr_module_at((uintptr_t)REAL(Comm_rank));
    next_tool = pcntr_module_at((uintptr_t)pcntr_find_next("MPI_Finalize"));
}

enum origin { CALLBACK, LIBRARY_OR_TOOL, UNKNOWN };

/* A tool's call has only the tool between it and the outer call, and a callback's has the library. The walk stops at a
 * signal's frame, whose handler may have interrupted pcntr itself. */
static enum origin origin_by_stack(struct pcntr_thread *thread, uintptr_t caller, uintptr_t outer)
{
    struct pcntr_frame frame;
    pcntr_frame_begin(&frame, &thread->walker);
    if (!pcntr_frame_seek(&frame, caller))
        return UNKNOWN;
    while (pcntr_frame_step(&frame)) {
        if (pcntr_module_holds(library, frame.address))
            return CALLBACK;
        if (frame.address == outer)
            return LIBRARY_OR_TOOL;
    }
    return UNKNOWN;
}

static enum origin origin_of(struct pcntr_thread *thread, const struct pcntr_site *outer, uintptr_t caller)
{
    /* A destructor that ends in the call can jump to it, and then leaves no trace of itself. */
    if (pcntr_module_holds(library, caller))
        return pcntr_mpi_runs_destructors() ? UNKNOWN : LIBRARY_OR_TOOL;
    const struct pcntr_module *module = pcntr_module_at(caller);
    if (module && (module == next_tool || pcntr_is_runtime_library(module->path)))
        return LIBRARY_OR_TOOL;
    /* MPI-IO has plug-ins under any name. */
    if (module != pcntr_executable() && pcntr_call_has(outer->call, PCNTR_CALL_IO))
        return LIBRARY_OR_TOOL;
    return origin_by_stack(thread, caller, outer->address ? outer->address : thread->overflow_caller);
}

static bool set_aside_outer_call(struct pcntr_thread *thread)
{
    struct pcntr_outer_call *outer = pcntr_allocate(sizeof *outer + thread->needs.count * sizeof *outer->needs);
    struct pcntr_mpi_thread *own = pcntr_mpi_of(thread);
    if (!outer)
        return false;
    *outer = (struct pcntr_outer_call){
        thread->outer_call,      thread->marker,
        thread->overflow_caller, thread->waits ? thread->waits->call : (struct pcntr_span){0},
        own->watching,           own->watching ? *pcntr_watch_at(own->watching) : (struct pcntr_watch){0},
        thread->needs.site,      thread->needs.count};
    for (uint32_t at = 0; at < outer->need_count; at++)
        outer->needs[at] = thread->needs.list[at];
    PCNTR_STORE(own->watching, NULL);
    own->callbacks++;
    thread->outer_call = outer;
    pcntr_update_watch(thread);
    pcntr_leave(thread);
    if (thread->waits)
        pcntr_waits_return(thread);
    return true;
}

struct pcntr_thread *pcntr_mpi_enter_from_callback(const struct pcntr_call *call, uintptr_t caller)
{
    struct pcntr_thread *thread = pcntr_self;
    const struct pcntr_site *outer = pcntr_current_site(thread);
    if (!outer || !pcntr_call_has(outer->call, PCNTR_CALL_MPI) || !pcntr_is_active())
        return NULL;
    uintptr_t address = pcntr_program_address(thread, call, caller);
    enum origin origin = origin_of(thread, outer, address);
    if (origin == UNKNOWN && pcntr_call_has(call, PCNTR_CALL_TRANSFERS | PCNTR_CALL_MESSAGES))
        pcntr_mpi_note_missed_call(pcntr_call_has(call, PCNTR_CALL_TRANSFERS));
    if (origin != CALLBACK || !set_aside_outer_call(thread))
        return NULL;
    struct pcntr_thread *entered = pcntr_enter(call, caller);
    /* A fast path would not come back to the outer call. */
    PCNTR_STORE(*pcntr_site_cell(thread, call->id, address), &pcntr_no_site);
    if (!entered)
        pcntr_mpi_resume_outer_call(thread);
    return entered;
}

void pcntr_mpi_resume_outer_call(struct pcntr_thread *thread)
{
    struct pcntr_outer_call *outer = thread->outer_call;
    pcntr_needs_clear(&thread->needs, outer->needs_site);
    for (uint32_t at = 0; at < outer->need_count; at++)
        pcntr_needs_add(&thread->needs, outer->needs[at]);
    if (thread->waits) {
        thread->waits->call.from_ns = outer->span.from_ns;
        thread->waits->call.site = outer->span.site;
    }
    if (outer->watching) {
        pcntr_lock();
        *pcntr_watch_at(outer->watching) = outer->watch;
        pcntr_unlock();
    }
    PCNTR_STORE(pcntr_mpi_of(thread)->watching, outer->watching);
    pcntr_mpi_of(thread)->callbacks--;
    thread->overflow_caller = outer->overflow_caller;
    PCNTR_STORE(thread->marker, outer->marker);
    thread->outer_call = outer->outer_call;
    pcntr_update_watch(thread);
    pcntr_free(outer);
    /* This leaves the outer call if an exception or a longjmp already has. */
    pcntr_is_nested();
}

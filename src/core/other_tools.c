#include "core/other_tools.h"

#include <string.h>

#include "base/symbols.h"

/* Walks out of the tool, and returns where the outermost of its frames begins; 0 if there is no way out. A tool that
 * is a library ends where its module does, since its wrapper may have jumped to a helper and left no frame. */
static uintptr_t leave_tool(struct pcntr_frame *frame, struct pcntr_tool tool)
{
    bool is_library = tool.module != pcntr_executable();
    while (pcntr_module_holds(tool.module, frame->address)) {
        uintptr_t function = pcntr_frame_function(frame);
        if (!pcntr_frame_step(frame))
            return 0;
        if (function == tool.entry || (is_library && !pcntr_module_holds(tool.module, frame->address)))
            return function;
    }
    return 0;
}

/* A tool makes calls of its own too, say to gather its results in MPI_Finalize. Those stay at its lines. */
static bool wraps_another_call(uintptr_t function, const char *name)
{
    Dl_info symbol;
    return dladdr((void *)function, &symbol) && symbol.dli_sname && strcmp(symbol.dli_sname, name) != 0 &&
           strncmp(symbol.dli_sname, name, strcspn(name, "_") + 1) == 0;
}

struct pcntr_tool pcntr_tool_in_front(const char *name, uintptr_t address, struct pcntr_walker *walker)
{
    const struct pcntr_tool none = {NULL, 0};
    struct pcntr_tool tool = {pcntr_module_at(address), (uintptr_t)pcntr_find_first(name)};
    if (!pcntr_module_holds(tool.module, tool.entry))
        return none;
    struct pcntr_frame frame;
    pcntr_frame_begin(&frame, walker);
    uintptr_t outermost = pcntr_frame_seek(&frame, address) ? leave_tool(&frame, tool) : 0;
    return outermost && (outermost == tool.entry || !wraps_another_call(outermost, name)) ? tool : none;
}

uintptr_t pcntr_caller_of_tool(struct pcntr_tool tool, uintptr_t address, struct pcntr_walker *walker)
{
    struct pcntr_frame frame;
    pcntr_frame_begin(&frame, walker);
    return pcntr_frame_seek(&frame, address) && leave_tool(&frame, tool) ? frame.address : address;
}

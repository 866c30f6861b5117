/* Another profiling tool can stand between the program and pcntr's wrappers. Calls then come from the tool's code, and
 * the program's own line is further up the stack. */
#ifndef PCNTR_OTHER_TOOLS_H
#define PCNTR_OTHER_TOOLS_H

#include "arch/frames.h"
#include "base/modules.h"

/* A tool's wrapper of one function. */
struct pcntr_tool {
    const struct pcntr_module *module; /* NULL for no tool */
    uintptr_t entry;
};

/* The tool, if the present call, which returns to `address`, has come through a wrapper of `name` other than pcntr's.
 */
struct pcntr_tool pcntr_tool_in_front(const char *name, uintptr_t address, struct pcntr_walker *walker);

/* Where the tool's wrapper will return to. It is `address` if the stack does not tell. */
uintptr_t pcntr_caller_of_tool(struct pcntr_tool tool, uintptr_t address, struct pcntr_walker *walker);

#endif

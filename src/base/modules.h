/* The executable and the libraries that recorded addresses lie in. An address is tied to its module when it is
 * recorded, since another library can be loaded there later. Thread safe; nothing here does I/O. */
#ifndef PCNTR_BASE_MODULES_H
#define PCNTR_BASE_MODULES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PCNTR_LONGEST_BUILD_ID = 64, PCNTR_MAX_MODULES = 4096 };

/* Never freed. */
struct pcntr_module {
    struct pcntr_module *next; /* in the order of `index` */
    uint32_t index;            /* 0 for the executable */
    bool is_loaded;
    uintptr_t bias; /* an address less this is the address in the file */
    uintptr_t first;
    uintptr_t end;
    char build_id[2 * PCNTR_LONGEST_BUILD_ID + 1]; /* in hexadecimal, or empty */
    const char *loaded_as;                         /* the name that the loader has for it */
    char path[];                                   /* that name, made absolute */
};

/* One frame of a stack. Without a module it is a line of Python; see core/python.h. */
struct pcntr_place {
    const struct pcntr_module *module;
    uintptr_t address;
};

/* Whether the name of the file, without its directory, begins with one of these. The last is NULL. */
bool pcntr_is_named(const char *path, const char *const *prefixes);

/* The module may be NULL. */
static inline bool pcntr_module_holds(const struct pcntr_module *module, uintptr_t address)
{
    return module && address >= module->first && address < module->end;
}

/* By its name, whether it is an MPI or OpenSHMEM, one of their bindings or components, or pcntr. */
bool pcntr_is_runtime_library(const char *path);

/* Rises whenever a library has been unloaded. */
extern uint64_t pcntr_unloads;

/* The first of the list. */
const struct pcntr_module *pcntr_executable(void);

/* The module that holds the address now. NULL if there is none, or no room for another. */
const struct pcntr_module *pcntr_module_at(uintptr_t address);

/* The same among those that it has given before. It asks the loader nothing, so it suits words that may be no code. */
const struct pcntr_module *pcntr_known_module_at(uintptr_t address);

/* Runs the task while the loader can unmap no library. The task must not call the functions above. */
void pcntr_while_libraries_stay(void (*task)(void *), void *argument);

/* After dlclose. Returns whether one of the modules has gone. */
bool pcntr_modules_check_unloads(void);

/* Around fork: the child must not inherit the loader's lock from a search in progress. */
void pcntr_modules_hold(void);
void pcntr_modules_release(void);

#endif

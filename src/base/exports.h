/* Reads a loaded library's table of symbols. dlsym would clear the error that the program has yet to take from dlerror.
 */
#ifndef PCNTR_EXPORTS_H
#define PCNTR_EXPORTS_H

#include <link.h>

/* The default version of a function or variable that the library itself defines; NULL if it has none. It calls no other
 * library, so it works while a sanitizer is still starting. */
const ElfW(Sym) * pcntr_export_of(ElfW(Addr) bias, const ElfW(Dyn) * dynamic, const char *name);

#endif

/* A program that opens the MPI library with dlopen and asks that handle for its functions goes past any preload. So
 * dlsym itself is wrapped, and answers such a question with pcntr's wrapper.
 *
 * dlsym(RTLD_NEXT) depends on who calls it, so the wrapper must jump and not call. Only assembly promises that. */
#include <stdio.h>
#include <string.h>

#include "core/symbols.h"

#if defined(PIC) && defined(__x86_64__) && defined(__GLIBC__)

typedef void *dlsym_function(void *handle, const char *name);

__attribute__((used)) static dlsym_function *real_dlsym(void)
{
    static void *real;
    if (!PCNTR_LOAD(real))
        PCNTR_STORE(real, dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
    return (dlsym_function *)PCNTR_LOAD(real);
}

static bool are_in_one_library(const void *first, const void *second)
{
    Dl_info one;
    Dl_info other;
    return dladdr(first, &one) && dladdr(second, &other) && one.dli_fbase == other.dli_fbase;
}

/* The PMPI_ wrapper, which forwards straight to the library: whoever asks may itself be a tool behind pcntr. */
static void *wrapper_for(const char *name, const void *function)
{
    char profiling_name[64];
    snprintf(profiling_name, sizeof profiling_name, "P%s", name + (name[0] == 'P'));
    void *wrapper = real_dlsym()(RTLD_DEFAULT, profiling_name);
    void *target = wrapper && pcntr_is_ours(wrapper) ? pcntr_find_next(profiling_name) : NULL;
    bool fits = target && are_in_one_library(target, function);
    /* The program's own call succeeded. */
    dlerror();
    return fits ? wrapper : NULL;
}

__attribute__((used)) static void *look_up_in_library(void *handle, const char *name)
{
    void *function = real_dlsym()(handle, name);
    if (!function || strncmp(name + (name[0] == 'P'), "MPI_", strlen("MPI_")) != 0 ||
        pcntr_is_ours((void *)PCNTR_CALLER()))
        return function;
    void *wrapper = wrapper_for(name, function);
    return wrapper ? wrapper : function;
}

/* RTLD_DEFAULT is 0 and RTLD_NEXT is -1. */
__asm__(".pushsection .text\n"
        ".globl dlsym\n"
        ".type dlsym, @function\n"
        "dlsym:\n"
        ".cfi_startproc\n"
        "endbr64\n"
        "lea 1(%rdi), %rax\n"
        "cmp $1, %rax\n"
        "ja look_up_in_library\n"
        "push %rdi\n"
        "push %rsi\n"
        "push %rsi\n"
        ".cfi_adjust_cfa_offset 24\n"
        "call real_dlsym\n"
        "pop %rsi\n"
        "pop %rsi\n"
        "pop %rdi\n"
        ".cfi_adjust_cfa_offset -24\n"
        "jmp *%rax\n"
        ".cfi_endproc\n"
        ".size dlsym, . - dlsym\n"
        ".popsection\n");

#endif

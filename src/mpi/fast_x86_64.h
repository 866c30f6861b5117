/* pcntr_mpi_count_fast in x86-64 assembly, for MPI_Put, MPI_Get and MPI_Accumulate. Their arguments leave three
 * scratch registers, and a compiler spends a quarter of the wrapper on shuffling and saving the others. Whatever this
 * does not find at hand goes, untouched, to the wrapper in C. */
#ifndef PCNTR_MPI_FAST_X86_64_H
#define PCNTR_MPI_FAST_X86_64_H

#include <stddef.h>

#include "core/thread.h"
#include "mpi/compat.h"

#if PCNTR_X86_64_ASSEMBLY && defined(PIC) && defined(__GCC_HAVE_DWARF2_CFI_ASM)
#define PCNTR_MPI_HAS_FAST_ENTRY 1

#ifdef __CET__
#define PCNTR_LANDING_PAD "endbr64\n"
#else
#define PCNTR_LANDING_PAD ""
#endif

/* Defines `symbol`, whose count, datatype and rank are arguments 2 to 4 and whose window is the last of `arity`.
 * rbx is the thread, rax the site, r10 the shard and then the bytes, r11 the peer and then its quarter. The enclosing
 * function is never called: only inside one can assembly be given offsets. */
/* clang-format off */
#define PCNTR_MPI_FAST_ENTRY(symbol, arity, direction)                                                                 \
    __attribute__((used)) static void define_##symbol(void)                                                            \
    {                                                                                                                  \
        __asm__(".pushsection .text.pcntr_fast, \"ax\", @progbits\n"                                                   \
                ".globl " #symbol "\n"                                                                                 \
                ".type " #symbol ", @function\n"                                                                       \
                ".p2align 6\n"                                                                                         \
                #symbol ":\n"                                                                                          \
                ".cfi_startproc\n"                                                                                     \
                PCNTR_LANDING_PAD                                                                                      \
                "push %%rbx\n"                                                                                         \
                ".cfi_adjust_cfa_offset 8\n"                                                                           \
                ".cfi_offset %%rbx, -16\n"                                                                             \
                "mov pcntr_self@gottpoff(%%rip), %%rbx\n"                                                              \
                "mov %%fs:(%%rbx), %%rbx\n"                                                                            \
                /* The site. */                                                                                        \
                "mov 8(%%rsp), %%r10\n"                                                                                \
                "movzbl %%r10b, %%eax\n"                                                                               \
                "mov %c[site_cell](%%rbx, %%rax, 8), %%rax\n"                                                          \
                "cmp %%r10, %c[armed_for](%%rax)\n"                                                                    \
                "jne 4f\n"                                                                                             \
                /* The datatype and the window. */                                                                     \
                ".if %c[handle_size] == 8\n"                                                                           \
                "mov 8 * %c[stacked] + 8(%%rsp), %%r11\n"                                                              \
                "cmp %%rdx, %c[datatype](%%rax)\n"                                                                     \
                ".else\n"                                                                                              \
                "movslq 8 * %c[stacked] + 8(%%rsp), %%r11\n"                                                           \
                "cmp %%edx, %c[datatype](%%rax)\n"                                                                     \
                ".endif\n"                                                                                             \
                "jne 4f\n"                                                                                             \
                "mov %c[shard](%%rax), %%r10\n"                                                                        \
                "cmp %%r11, %c[fast_handle](%%r10)\n"                                                                  \
                "jne 2f\n"                                                                                             \
                /* The peer, and the countdown. */                                                                     \
                "1: mov %c[mask](%%r10), %%r11d\n"                                                                     \
                "and %%ecx, %%r11d\n"                                                                                  \
                "mov %c[cells](%%r10), %%r10\n"                                                                        \
                "mov (%%r10, %%r11, 8), %%r11\n"                                                                       \
                "cmp %%ecx, %c[key](%%r11)\n"                                                                          \
                "jne 4f\n"                                                                                             \
                "subq $1, %c[countdown](%%rax)\n"                                                                      \
                "js 3f\n"                                                                                              \
                /* Count. */                                                                                           \
                "movslq %%esi, %%r10\n"                                                                                \
                "imul %c[datatype_size](%%rax), %%r10\n"                                                               \
                "mov %%rax, %c[current](%%rbx)\n"                                                                      \
                "add %%r10, %c[site_bytes](%%rax)\n"                                                                   \
                "addq $1, %c[traffic](%%r11)\n"                                                                        \
                "add %%r10, %c[traffic] + 8(%%r11)\n"                                                                  \
                "movzbl %c[quarter_offset](%%r11), %%r11d\n"                                                           \
                "add %c[shard](%%rax), %%r11\n"                                                                        \
                "addq $1, %c[quarter](%%r11)\n"                                                                        \
                "add %%r10, %c[quarter] + 8(%%r11)\n"                                                                  \
                /* Forward, with the stack aligned. */                                                                 \
                ".cfi_remember_state\n"                                                                                \
                ".rept %c[pushed] - %c[stacked]\n"                                                                     \
                "push %%rax\n"                                                                                         \
                ".cfi_adjust_cfa_offset 8\n"                                                                           \
                ".endr\n"                                                                                              \
                ".rept %c[stacked]\n"                                                                                  \
                "push 8 * %c[pushed] + 8(%%rsp)\n"                                                                     \
                ".cfi_adjust_cfa_offset 8\n"                                                                           \
                ".endr\n"                                                                                              \
                "call *next_" #symbol "(%%rip)\n"                                                                      \
                "movq $0, %c[current](%%rbx)\n"                                                                        \
                "add $8 * %c[pushed], %%rsp\n"                                                                         \
                ".cfi_def_cfa_offset 16\n"                                                                             \
                "pop %%rbx\n"                                                                                          \
                ".cfi_def_cfa_offset 8\n"                                                                              \
                "ret\n"                                                                                                \
                ".cfi_restore_state\n"                                                                                 \
                /* Another window: the one that came next last time? If so, fetch the one after it. */                 \
                "2: mov %c[successor](%%r10), %%r10\n"                                                                 \
                "cmp %%r11, %c[fast_handle](%%r10)\n"                                                                  \
                "jne 4f\n"                                                                                             \
                "mov %%r10, %c[shard](%%rax)\n"                                                                        \
                "movb $1, %c[several_contexts](%%rax)\n"                                                               \
                "mov %c[successor](%%r10), %%r11\n"                                                                    \
                "prefetcht0 (%%r11)\n"                                                                                 \
                ".irp line, 0, 1, 2\n"                                                                                 \
                "mov %c[ahead] + 8 * \\line(%%r10), %%r11\n"                                                           \
                "prefetcht0 (%%r11)\n"                                                                                 \
                ".endr\n"                                                                                              \
                "jmp 1b\n"                                                                                             \
                "3: movq $0, %c[countdown](%%rax)\n"                                                                   \
                "4: pop %%rbx\n"                                                                                       \
                ".cfi_def_cfa_offset 8\n"                                                                              \
                "jmp portable_" #symbol "\n"                                                                           \
                ".cfi_endproc\n"                                                                                       \
                ".size " #symbol ", . - " #symbol "\n"                                                                 \
                ".popsection\n"                                                                                        \
                :                                                                                                      \
                : [stacked] "i"((arity) - 6), [pushed] "i"(((arity) - 5) / 2 * 2), [handle_size] "i"(sizeof(MPI_Win)), \
                  [site_cell] "i"(offsetof(struct pcntr_thread, site_cache[id_##symbol])),                             \
                  [current] "i"(offsetof(struct pcntr_thread, current)),                                               \
                  [armed_for] "i"(offsetof(struct pcntr_site, armed_for)),                                             \
                  [countdown] "i"(offsetof(struct pcntr_site, countdown)),                                             \
                  [site_bytes] "i"(offsetof(struct pcntr_site, bytes)),                                                \
                  [shard] "i"(offsetof(struct pcntr_site, shard)),                                                     \
                  [datatype] "i"(offsetof(struct pcntr_site, datatype)),                                               \
                  [datatype_size] "i"(offsetof(struct pcntr_site, datatype_size)),                                     \
                  [several_contexts] "i"(offsetof(struct pcntr_site, several_contexts)),                               \
                  [fast_handle] "i"(offsetof(struct pcntr_shard, fast_handle)),                                        \
                  [successor] "i"(offsetof(struct pcntr_shard, successor)),                                            \
                  [ahead] "i"(offsetof(struct pcntr_shard, ahead)),                                                    \
                  [mask] "i"(offsetof(struct pcntr_shard, mask)),                                                      \
                  [cells] "i"(offsetof(struct pcntr_shard, cells)),                                                    \
                  [quarter] "i"(offsetof(struct pcntr_shard, quarters[0][direction])),                                 \
                  [key] "i"(offsetof(struct pcntr_peer, key)),                                                         \
                  [traffic] "i"(offsetof(struct pcntr_peer, traffic[direction])),                                      \
                  [quarter_offset] "i"(offsetof(struct pcntr_peer, quarter_offset)));                                  \
    }
/* clang-format on */

#endif
#endif

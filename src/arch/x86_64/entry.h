/* The fast path of a transfer, whose numbered steps core/transfer.h describes. The arguments of a call such as MPI_Put
 * leave three scratch registers, and a compiler spends a quarter of the wrapper on moving and saving the others. */
#ifndef PCNTR_X86_64_ENTRY_H
#define PCNTR_X86_64_ENTRY_H

#define PCNTR_HAS_FAST_ENTRY 1

#ifdef __CET__
#define PCNTR_LANDING_PAD "endbr64\n"
#else
#define PCNTR_LANDING_PAD ""
#endif

/* Defines `symbol`, whose count, element type and rank are arguments 2 to 4 and whose context is the last of `arity`.
 * It forwards to the pointer next_SYMBOL. On any miss it jumps to portable_SYMBOL with the arguments untouched.
 * `layout` gives the offsets, as named operands; the enclosing function exists only so that there can be operands.
 *
 * rbx is the thread, rax the site, r10 the shard and then the bytes, r11 the peer and then its quarter. */
/* clang-format off */
#define PCNTR_FAST_ENTRY(symbol, arity, handle_bytes, layout)                                                          \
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
                /* 1: the site. */                                                                                     \
                "mov 8(%%rsp), %%r10\n"                                                                                \
                "movzbl %%r10b, %%eax\n"                                                                               \
                "mov %c[site_cell](%%rbx, %%rax, 8), %%rax\n"                                                          \
                "cmp %%r10, %c[armed_for](%%rax)\n"                                                                    \
                "jne 4f\n"                                                                                             \
                /* 2 and 3: the element type and the context. */                                                       \
                ".if %c[handle_size] == 8\n"                                                                           \
                "mov 8 * %c[stacked] + 8(%%rsp), %%r11\n"                                                              \
                "cmp %%rdx, %c[element_type](%%rax)\n"                                                                 \
                ".else\n"                                                                                              \
                "movslq 8 * %c[stacked] + 8(%%rsp), %%r11\n"                                                           \
                "cmp %%edx, %c[element_type](%%rax)\n"                                                                 \
                ".endif\n"                                                                                             \
                "jne 4f\n"                                                                                             \
                "mov %c[shard](%%rax), %%r10\n"                                                                        \
                "cmp %%r11, %c[fast_handle](%%r10)\n"                                                                  \
                "jne 2f\n"                                                                                             \
                /* 4 and 5: the peer and the countdown. */                                                             \
                "1: mov %c[mask](%%r10), %%r11d\n"                                                                     \
                "and %%ecx, %%r11d\n"                                                                                  \
                "mov %c[cells](%%r10), %%r10\n"                                                                        \
                "mov (%%r10, %%r11, 8), %%r11\n"                                                                       \
                "cmp %%ecx, %c[key](%%r11)\n"                                                                          \
                "jne 4f\n"                                                                                             \
                "subq $1, %c[countdown](%%rax)\n"                                                                      \
                "js 3f\n"                                                                                              \
                /* 6: count. */                                                                                        \
                "movslq %%esi, %%r10\n"                                                                                \
                "imul %c[element_size](%%rax), %%r10\n"                                                                \
                "mov %%rax, %c[marker](%%rbx)\n"                                                                      \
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
                "orq %[has_left], %c[marker](%%rbx)\n"                                                                        \
                "add $8 * %c[pushed], %%rsp\n"                                                                         \
                ".cfi_def_cfa_offset 16\n"                                                                             \
                "pop %%rbx\n"                                                                                          \
                ".cfi_def_cfa_offset 8\n"                                                                              \
                "ret\n"                                                                                                \
                ".cfi_restore_state\n"                                                                                 \
                /* 3, for another context: if it came next last time too, prefetch the one after it. */                \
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
                : [stacked] "i"((arity) - 6), [pushed] "i"(((arity) - 5) / 2 * 2),                                     \
                  [handle_size] "i"(handle_bytes), layout);                                                            \
    }
/* clang-format on */

#endif

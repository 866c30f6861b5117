#ifndef PCNTR_AARCH64_FORWARD_H
#define PCNTR_AARCH64_FORWARD_H

#define PCNTR_FORWARDS_BY_JUMP 1

/* The version of glibc's oldest symbols, dlsym among them. */
#define PCNTR_FIRST_GLIBC "GLIBC_2.17"

/* Saves the argument registers. `hint 34` is the landing pad `bti c`, which accepts a jump through x16. */
#define PCNTR_FORWARDING_ENTRY(symbol, choose)                                                                         \
    __asm__(".pushsection .text\n"                                                                                     \
            ".p2align 2\n"                                                                                             \
            ".globl " #symbol "\n"                                                                                     \
            ".type " #symbol ", %function\n" #symbol ":\n"                                                             \
            ".cfi_startproc\n"                                                                                         \
            "hint 34\n"                                                                                                \
            "stp x29, x30, [sp, -208]!\n"                                                                              \
            ".cfi_adjust_cfa_offset 208\n"                                                                             \
            ".cfi_offset x30, -200\n"                                                                                  \
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"                                                                         \
            "str x\\n, [sp, 16 + 8 * \\n]\n"                                                                           \
            "str q\\n, [sp, 80 + 16 * \\n]\n"                                                                          \
            ".endr\n"                                                                                                  \
            "bl " #choose "\n"                                                                                         \
            "mov x16, x0\n"                                                                                            \
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"                                                                         \
            "ldr x\\n, [sp, 16 + 8 * \\n]\n"                                                                           \
            "ldr q\\n, [sp, 80 + 16 * \\n]\n"                                                                          \
            ".endr\n"                                                                                                  \
            "ldp x29, x30, [sp], 208\n"                                                                                \
            ".cfi_adjust_cfa_offset -208\n"                                                                            \
            ".cfi_restore x30\n"                                                                                       \
            "br x16\n"                                                                                                 \
            ".cfi_endproc\n"                                                                                           \
            ".size " #symbol ", . - " #symbol "\n"                                                                     \
            ".popsection\n")

#endif

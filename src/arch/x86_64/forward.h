#ifndef PCNTR_X86_64_FORWARD_H
#define PCNTR_X86_64_FORWARD_H

#define PCNTR_FORWARDS_BY_JUMP 1

/* The version of glibc's oldest symbols, dlsym among them. */
#define PCNTR_FIRST_GLIBC "GLIBC_2.2.5"

/* Saves the argument registers, and rax, which tells a variadic function how many vector registers are in use. */
#define PCNTR_FORWARDING_ENTRY(symbol, choose)                                                                         \
    __asm__(".pushsection .text\n"                                                                                     \
            ".globl " #symbol "\n"                                                                                     \
            ".type " #symbol ", @function\n" #symbol ":\n"                                                             \
            ".cfi_startproc\n"                                                                                         \
            "endbr64\n"                                                                                                \
            ".irp name, rax, rdi, rsi, rdx, rcx, r8, r9\n"                                                             \
            "push %\\name\n"                                                                                           \
            ".cfi_adjust_cfa_offset 8\n"                                                                               \
            ".endr\n"                                                                                                  \
            "sub $128, %rsp\n"                                                                                         \
            ".cfi_adjust_cfa_offset 128\n"                                                                             \
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"                                                                         \
            "movups %xmm\\n, 16 * \\n(%rsp)\n"                                                                         \
            ".endr\n"                                                                                                  \
            "call " #choose "\n"                                                                                       \
            "mov %rax, %r11\n"                                                                                         \
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"                                                                         \
            "movups 16 * \\n(%rsp), %xmm\\n\n"                                                                         \
            ".endr\n"                                                                                                  \
            "add $128, %rsp\n"                                                                                         \
            ".cfi_adjust_cfa_offset -128\n"                                                                            \
            ".irp name, r9, r8, rcx, rdx, rsi, rdi, rax\n"                                                             \
            "pop %\\name\n"                                                                                            \
            ".cfi_adjust_cfa_offset -8\n"                                                                              \
            ".endr\n"                                                                                                  \
            "jmp *%r11\n"                                                                                              \
            ".cfi_endproc\n"                                                                                           \
            ".size " #symbol ", . - " #symbol "\n"                                                                     \
            ".popsection\n")

#endif

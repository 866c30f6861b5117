/* The DWARF numbers of sp and x29, from Arm's ABI. */
enum { PCNTR_KNOWS_FRAMES = 1, PCNTR_STACK_POINTER = 31, PCNTR_FRAME_POINTER = 29, PCNTR_BASE_POINTER = -1 };

#define PCNTR_PERF_REGISTERS (UINT64_C(0xf) << 29)

static inline struct pcntr_registers pcntr_sampled_registers(const uint64_t sampled[PCNTR_SAMPLED_REGISTERS])
{
    return (struct pcntr_registers){sampled[3], sampled[2], sampled[0], 0, sampled[1]};
}

static inline struct pcntr_registers pcntr_interrupted_registers(const ucontext_t *context)
{
    const mcontext_t *saved = &context->uc_mcontext;
    return (struct pcntr_registers){saved->pc, saved->sp, saved->regs[29], 0, saved->regs[30]};
}

static inline uintptr_t pcntr_base_pointer(void)
{
    return 0;
}

/* A saved return address can carry a signature in its upper bits. Hint 7 is xpaclri, which removes it. */
static inline uintptr_t pcntr_code_address(uintptr_t saved)
{
    register uintptr_t link __asm__("x30") = saved;
    __asm__("hint 7" : "+r"(link));
    return link;
}

/* The DWARF numbers of rsp, rbp and rbx, from the System V ABI. */
enum { PCNTR_KNOWS_FRAMES = 1, PCNTR_STACK_POINTER = 7, PCNTR_FRAME_POINTER = 6, PCNTR_BASE_POINTER = 3 };

#define PCNTR_PERF_REGISTERS UINT64_C(0x1c2)

static inline struct pcntr_registers pcntr_sampled_registers(const uint64_t sampled[PCNTR_SAMPLED_REGISTERS])
{
    return (struct pcntr_registers){sampled[3], sampled[2], sampled[1], sampled[0], 0};
}

static inline struct pcntr_registers pcntr_interrupted_registers(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    return (struct pcntr_registers){(uintptr_t)saved[REG_RIP], (uintptr_t)saved[REG_RSP], (uintptr_t)saved[REG_RBP],
                                    (uintptr_t)saved[REG_RBX], 0};
}

/* It matters only if the calling function never changes the register, and then it is the same all through it. */
static inline __attribute__((always_inline)) uintptr_t pcntr_base_pointer(void)
{
    uintptr_t value;
    __asm__ volatile("mov %%rbx, %0" : "=a"(value));
    return value;
}

static inline uintptr_t pcntr_code_address(uintptr_t saved)
{
    return saved;
}

/* On other processors no stack is walked, so call sites have no callers. */
enum { PCNTR_KNOWS_FRAMES = 0, PCNTR_STACK_POINTER = -1, PCNTR_FRAME_POINTER = -2, PCNTR_BASE_POINTER = -3 };

#define PCNTR_PERF_REGISTERS UINT64_C(0)

static inline struct pcntr_registers pcntr_sampled_registers(const uint64_t sampled[PCNTR_SAMPLED_REGISTERS])
{
    (void)sampled;
    return (struct pcntr_registers){0};
}

static inline struct pcntr_registers pcntr_interrupted_registers(const ucontext_t *context)
{
    (void)context;
    return (struct pcntr_registers){0};
}

static inline uintptr_t pcntr_base_pointer(void)
{
    return 0;
}

static inline uintptr_t pcntr_code_address(uintptr_t saved)
{
    return saved;
}

#include "shmem/waits.h"

#include <link.h>

#include "shmem/compat.h"

/* Keep these keys apart from each other and from those of MPI. */
enum { BARRIER_SEED = 0x5b, STATIC_SEED = 0x5c, HEAP_SEED = 0x5d };

static uintptr_t first_allocation;

static struct executable {
    uintptr_t base;
    uintptr_t start;
    uintptr_t end;
} executable;

void pcntr_shmem_all_met(struct pcntr_thread *thread, int first, int stride, int size)
{
    static struct pcntr_map counts;
    static pthread_mutex_t counts_lock = PTHREAD_MUTEX_INITIALIZER;
    if (size < 2 || pcntr_waits_have_stopped())
        return;
    uint64_t key = pcntr_hash(pcntr_hash(BARRIER_SEED, (uint64_t)first << 32 | (uint32_t)stride), (uint64_t)size);
    pthread_mutex_lock(&counts_lock);
    uintptr_t count = (uintptr_t)pcntr_map_get(&counts, key) + 1;
    bool counted = pcntr_map_put(&counts, key, (void *)count);
    pthread_mutex_unlock(&counts_lock);
    if (counted)
        pcntr_waits_note(thread, &(struct pcntr_wait_record){PCNTR_ROW_BARRIER, key, count, PCNTR_NONE, size});
}

void pcntr_shmem_team_met(struct pcntr_thread *thread, void *team)
{
#if PCNTR_HAS_TEAMS
    static const shmem_team_t *world;
    if (!PCNTR_LOAD(world))
        PCNTR_STORE(world, PCNTR_PREDEFINED(shmem_team_t, SHMEM_TEAM_WORLD));
    int size = REAL(shmem_team_n_pes)(team);
    if (size < 2)
        return;
    /* Teams are strided. */
    int first = REAL(shmem_team_translate_pe)(team, 0, *world);
    pcntr_shmem_all_met(thread, first, REAL(shmem_team_translate_pe)(team, 1, *world) - first, size);
#else
    (void)thread, (void)team;
#endif
}

void pcntr_shmem_flag_awaited(struct pcntr_thread *thread)
{
    pcntr_waits_note(thread, &(struct pcntr_wait_record){PCNTR_ROW_SIGNAL, 0, 0, PCNTR_NONE, PCNTR_NONE});
}

void pcntr_shmem_allocated(const void *memory)
{
    if (!PCNTR_LOAD(first_allocation))
        PCNTR_STORE(first_allocation, (uintptr_t)memory);
}

/* The executable comes first. */
static int measure_executable(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    executable = (struct executable){module->dlpi_addr, UINTPTR_MAX, 0};
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
        if (part->p_type == PT_LOAD) {
            executable.start = pcntr_min(executable.start, executable.base + part->p_vaddr);
            executable.end = pcntr_max(executable.end, executable.base + part->p_vaddr + part->p_memsz);
        }
    }
    return 1;
}

static void find_executable(void)
{
    dl_iterate_phdr(measure_executable, NULL);
}

/* A symmetric object's address differs between PEs, but not its place in the executable or the symmetric heap. */
static uint64_t key_of(uintptr_t address)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_executable);
    if (address >= executable.start && address < executable.end)
        return pcntr_hash(pcntr_hash(0, STATIC_SEED), address - executable.base);
    return pcntr_hash(pcntr_hash(0, HEAP_SEED), address - PCNTR_LOAD(first_allocation));
}

void pcntr_shmem_lock_used(struct pcntr_thread *thread, enum pcntr_wait_event event, const volatile void *lock)
{
    int exclusive = event == PCNTR_ROW_LOCK ? 1 : PCNTR_NONE;
    pcntr_waits_note(thread, &(struct pcntr_wait_record){event, key_of((uintptr_t)lock), 0, PCNTR_NONE, exclusive});
}

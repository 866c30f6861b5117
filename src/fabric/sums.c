#include "fabric/sums.h"

#include "base/memory.h"

/* `owner` holds the address of a flag that the owning thread sets when it exits. Sums may point to a flag for ever,
 * so none is freed; they are kept in a list, so that a leak checker does not report them. */
struct flag {
    bool has_exited;
    struct flag *next;
};

#define OWNS_NOTHING UINTPTR_MAX

PCNTR_THREAD_LOCAL uintptr_t pcntr_sums_self = OWNS_NOTHING;

static pthread_key_t exit_key;
static bool has_exit_key;

static void resign(void *flag)
{
    pcntr_sums_self = OWNS_NOTHING;
    PCNTR_STORE(((struct flag *)flag)->has_exited, true);
}

static void make_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, resign) == 0;
}

static __attribute__((noinline)) void take_over(struct pcntr_sums *sums, uintptr_t former)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pcntr_sums_self == OWNS_NOTHING) {
        static struct flag *flags;
        struct flag *flag = pcntr_allocate(sizeof *flag);
        if (!flag)
            return;
        flag->next = __atomic_exchange_n(&flags, flag, __ATOMIC_RELAXED);
        pthread_once(&once, make_exit_key);
        if (has_exit_key)
            pthread_setspecific(exit_key, flag);
        pcntr_sums_self = (uintptr_t)flag;
    }
    __atomic_compare_exchange_n(&sums->owner, &former, pcntr_sums_self, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

void pcntr_sums_add_as_guest(struct pcntr_sums *sums, unsigned cell, uint64_t amount)
{
    __atomic_fetch_add(&sums->others[cell], amount, __ATOMIC_RELEASE);
    uintptr_t owner = PCNTR_LOAD(sums->owner);
    if (!owner || PCNTR_LOAD(((struct flag *)owner)->has_exited))
        take_over(sums, owner);
}

static uint64_t in_part(const struct pcntr_sums_part *part, unsigned cell)
{
    const struct pcntr_traffic *traffic = &part->at_once[cell % PCNTR_DIRECTIONS];
    switch (cell - cell % PCNTR_DIRECTIONS) {
    case PCNTR_SUM_ISSUED:
    case PCNTR_SUM_DONE:
        return PCNTR_LOAD(traffic->operations);
    case PCNTR_SUM_BYTES:
        return PCNTR_LOAD(traffic->bytes);
    default:
        return 0;
    }
}

uint64_t pcntr_sums_total(const struct pcntr_sums *sums, unsigned cell)
{
    uint64_t sum = pcntr_sums_get(sums, cell);
    PCNTR_EACH (part, sums->parts)
        sum += in_part(part, cell);
    return sum;
}

void pcntr_sums_attach(struct pcntr_sums *sums, struct pcntr_sums_part *part)
{
    part->next = sums->parts;
    part->link = &sums->parts;
    if (part->next)
        part->next->link = &part->next;
    sums->parts = part;
}

void pcntr_sums_detach(struct pcntr_sums *sums, struct pcntr_sums_part *part)
{
    if (!part->link)
        return;
    for (unsigned cell = 0; cell < PCNTR_SUM_CELLS; cell++)
        __atomic_fetch_add(&sums->others[cell], in_part(part, cell), __ATOMIC_RELEASE);
    *part->link = part->next;
    if (part->next)
        part->next->link = part->link;
    *part = (struct pcntr_sums_part){0};
}

void pcntr_sums_clear(struct pcntr_sums *sums)
{
    memset(sums->owners, 0, sizeof sums->owners);
    memset(sums->others, 0, sizeof sums->others);
    PCNTR_EACH (part, sums->parts)
        memset(part->at_once, 0, sizeof part->at_once);
}

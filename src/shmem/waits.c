#include "shmem/waits.h"

void pcntr_shmem_met(struct pcntr_thread *thread, enum pcntr_wait_event event, struct pcntr_shmem_set set, int root)
{
    static struct pcntr_map counts;
    static pthread_mutex_t counts_lock = PTHREAD_MUTEX_INITIALIZER;
    if (set.size < 2 || pcntr_waits_have_stopped())
        return;
    uint64_t key = pcntr_shmem_set_key(set);
    int peer =
        root >= 0 && set.first + root * set.stride != pcntr_process.pe ? set.first + root * set.stride : PCNTR_NONE;
    pthread_mutex_lock(&counts_lock);
    uintptr_t count = (uintptr_t)pcntr_map_get(&counts, key) + 1;
    bool counted = pcntr_map_put(&counts, key, (void *)count);
    pthread_mutex_unlock(&counts_lock);
    if (counted)
        pcntr_waits_note(thread, &(struct pcntr_wait_record){event, key, count, peer, set.size});
}

void pcntr_shmem_flag_awaited(struct pcntr_thread *thread)
{
    pcntr_waits_note(thread, &(struct pcntr_wait_record){PCNTR_ROW_SIGNAL, 0, 0, PCNTR_NONE, PCNTR_NONE});
}

void pcntr_shmem_lock_used(struct pcntr_thread *thread, enum pcntr_wait_event event, const volatile void *lock)
{
    int exclusive = event == PCNTR_ROW_LOCK ? 1 : PCNTR_NONE;
    pcntr_waits_note(thread, &(struct pcntr_wait_record){event, pcntr_shmem_lock_key(lock), 0, PCNTR_NONE, exclusive});
}

#include "base/copies.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/cell.h"

size_t pcntr_copy_bytes(void *to, uintptr_t from, size_t size)
{
    int program_errno = errno;
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size};
    /* The process's own id would fail once its first thread has exited. */
    long copied = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1, &remote, 1, 0);
    errno = program_errno;
    return copied > 0 ? (size_t)copied : 0;
}

void pcntr_copy_stack(struct pcntr_stack_copy *copy, uintptr_t start, uintptr_t end)
{
    copy->page = copy->size = 0;
    copy->start = start & -sizeof(uintptr_t);
    end = pcntr_min(end, copy->start + sizeof copy->words);
    while (copy->start < end && !(copy->size = pcntr_copy_bytes(copy->words, copy->start, end - copy->start)))
        copy->start = (copy->start | (PCNTR_SMALLEST_PAGE - 1)) + 1;
}

bool pcntr_copied_word(struct pcntr_stack_copy *copy, uintptr_t place, uintptr_t *word)
{
    if (place >= copy->start && (place - copy->start) / sizeof *word < copy->size / sizeof *word) {
        *word = copy->words[(place - copy->start) / sizeof *word];
        return true;
    }
    uintptr_t page = place & -(uintptr_t)PCNTR_SMALLEST_PAGE;
    if (page != copy->page)
        copy->page = pcntr_copy_all(copy->page_words, page, PCNTR_SMALLEST_PAGE) ? page : 0;
    if (copy->page)
        *word = copy->page_words[(place - page) / sizeof *word];
    return copy->page;
}

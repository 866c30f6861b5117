#include "base/text.h"

#include <string.h>

#include "base/cell.h"
#include "base/memory.h"

enum { FIRST_BLOCK = 1024, MOST_KEPT_BYTES = 32 * 1024 };

char *pcntr_text_grow(struct pcntr_text *text, size_t size)
{
    /* With the heap's header it is a power of two, so the block that one text outgrows serves the next. */
    size_t capacity = FIRST_BLOCK - PCNTR_CACHE_LINE;
    while (capacity < text->size + size)
        capacity = 2 * capacity + PCNTR_CACHE_LINE;
    char *data = text->failed ? NULL : pcntr_reallocate(text->data, capacity);
    text->failed = !data;
    if (!data)
        return NULL;
    text->data = data;
    text->capacity = capacity;
    return data + text->size;
}

void pcntr_text_bytes(struct pcntr_text *text, const char *bytes, size_t size)
{
    char *room = size ? pcntr_text_room(text, size) : NULL;
    if (room) {
        memcpy(room, bytes, size);
        text->size += size;
    }
}

void pcntr_text_add(struct pcntr_text *text, const char *string)
{
    pcntr_text_bytes(text, string, strlen(string));
}

void pcntr_text_clear(struct pcntr_text *text)
{
    text->size = 0;
    text->failed = false;
}

void pcntr_text_release(struct pcntr_text *text)
{
    if (text->capacity > MOST_KEPT_BYTES) {
        pcntr_free(text->data);
        *text = (struct pcntr_text){0};
    }
    pcntr_text_clear(text);
}

void pcntr_text_swap(struct pcntr_text *filled, struct pcntr_text *spent)
{
    struct pcntr_text content = *filled;
    *filled = *spent;
    *spent = content;
    pcntr_text_clear(filled);
}

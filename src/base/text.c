#include "base/text.h"

#include <string.h>

#include "base/memory.h"

enum { MOST_KEPT_BYTES = 128 * 1024 };

char *pcntr_text_grow(struct pcntr_text *text, size_t size)
{
    size_t capacity = 2 * (text->size + size) + 1024;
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

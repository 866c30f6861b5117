/* A growing buffer of bytes. All zeros is an empty one. */
#ifndef PCNTR_TEXT_H
#define PCNTR_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pcntr_text {
    char *data;
    size_t size;
    size_t capacity;
    bool failed; /* memory ran out, so part of the text is missing */
};

/* Takes the next piece of a text that is too long to be whole in memory. Pieces have about so many bytes. */
typedef void pcntr_take_piece(const struct pcntr_text *piece, void *argument);
enum { PCNTR_PIECE_BYTES = 14 * 1024 };

/* The slow half of pcntr_text_room. */
char *pcntr_text_grow(struct pcntr_text *text, size_t size);

/* Where up to `size` more bytes can be written, which the caller then adds to the text's size. NULL without memory. */
static inline char *pcntr_text_room(struct pcntr_text *text, size_t size)
{
    return text->size + size <= text->capacity ? text->data + text->size : pcntr_text_grow(text, size);
}

void pcntr_text_bytes(struct pcntr_text *text, const char *bytes, size_t size);
void pcntr_text_add(struct pcntr_text *text, const char *string);

/* Hands what `filled` has to `spent`, and leaves it empty, with the memory of `spent`. */
void pcntr_text_swap(struct pcntr_text *filled, struct pcntr_text *spent);

/* Empties the text and keeps its memory. */
void pcntr_text_clear(struct pcntr_text *text);

/* Empties it, and keeps its memory only if that is little. */
void pcntr_text_release(struct pcntr_text *text);

#endif

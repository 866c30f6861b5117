/* A growing buffer of output. Nothing here depends on the locale. */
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

/* Where up to `size` more bytes can be written, which the caller then adds to the text's size. NULL without memory. */
char *pcntr_text_room(struct pcntr_text *text, size_t size);

void pcntr_text_bytes(struct pcntr_text *text, const char *bytes, size_t size);
void pcntr_text_add(struct pcntr_text *text, const char *string);

/* `prefix`, then the number. */
void pcntr_text_number(struct pcntr_text *text, const char *prefix, uint64_t number);

/* `prefix`, then the number, or `absent` in its place unless `known`. */
void pcntr_text_optional(struct pcntr_text *text, const char *prefix, bool known, uint64_t number, const char *absent);

/* `prefix`, then a JSON string, or null for NULL. */
void pcntr_text_json(struct pcntr_text *text, const char *prefix, const char *string);

/* `prefix`, then true or false. */
void pcntr_text_bool(struct pcntr_text *text, const char *prefix, bool value);

/* A comma, unless a JSON list or object has just been opened. */
void pcntr_text_comma(struct pcntr_text *text);

/* Hands what `filled` has to `spent`, and leaves it empty, with the memory of `spent`. */
void pcntr_text_swap(struct pcntr_text *filled, struct pcntr_text *spent);

/* Empties the text and keeps its memory. */
void pcntr_text_clear(struct pcntr_text *text);

#endif

#include "core/text.h"

#include <stdlib.h>
#include <string.h>

#include "core/digits.h"

char *pcntr_text_room(struct pcntr_text *text, size_t size)
{
    if (!text->failed && text->size + size > text->capacity) {
        size_t capacity = 2 * (text->size + size) + 1024;
        char *data = realloc(text->data, capacity);
        text->failed = !data;
        if (data) {
            text->data = data;
            text->capacity = capacity;
        }
    }
    return text->failed ? NULL : text->data + text->size;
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

void pcntr_text_number(struct pcntr_text *text, const char *prefix, uint64_t number)
{
    pcntr_text_add(text, prefix);
    char *room = pcntr_text_room(text, PCNTR_NUMBER_ROOM);
    if (room)
        text->size += (size_t)(pcntr_put_number(room, number) - room);
}

void pcntr_text_optional(struct pcntr_text *text, const char *prefix, bool known, uint64_t number, const char *absent)
{
    if (known) {
        pcntr_text_number(text, prefix, number);
        return;
    }
    pcntr_text_add(text, prefix);
    pcntr_text_add(text, absent);
}

/* The length of the well-formed UTF-8 sequence at `bytes`, or 0. */
static size_t sequence_length(const unsigned char *bytes)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void pcntr_text_json(struct pcntr_text *text, const char *prefix, const char *string)
{
    static const char hex[] = "0123456789abcdef";
    pcntr_text_add(text, prefix);
    if (!string) {
        pcntr_text_add(text, "null");
        return;
    }
    pcntr_text_add(text, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = sequence_length(at);
        if (length == 0) {
            pcntr_text_add(text, "\\ufffd");
        } else if (*at < 0x20 || *at == '"' || *at == '\\') {
            char escape[] = {'\\', 'u', '0', '0', hex[*at >> 4], hex[*at & 15]};
            pcntr_text_bytes(text, escape, sizeof escape);
        } else {
            pcntr_text_bytes(text, (const char *)at, length);
        }
        at += length ? length : 1;
    }
    pcntr_text_add(text, "\"");
}

void pcntr_text_bool(struct pcntr_text *text, const char *prefix, bool value)
{
    pcntr_text_add(text, prefix);
    pcntr_text_add(text, value ? "true" : "false");
}

void pcntr_text_comma(struct pcntr_text *text)
{
    if (text->size && text->data[text->size - 1] != '[' && text->data[text->size - 1] != '{')
        pcntr_text_add(text, ",");
}

void pcntr_text_clear(struct pcntr_text *text)
{
    text->size = 0;
    text->failed = false;
}

void pcntr_text_swap(struct pcntr_text *filled, struct pcntr_text *spent)
{
    struct pcntr_text content = *filled;
    *filled = *spent;
    *spent = content;
    pcntr_text_clear(filled);
}

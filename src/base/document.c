/* A value is stored as its type in one byte, its key, and then its text or number. */
#include "base/document.h"

#include <string.h>

static void add_value(struct pcntr_document *document, struct pcntr_value value)
{
    const char *key = value.key ? value.key : "";
    bool is_text = value.type == PCNTR_VALUE_TEXT;
    size_t key_size = strlen(key) + 1;
    size_t size = is_text ? strlen(value.text) + 1 : sizeof value.number;
    char *at = pcntr_text_room(&document->values, 1 + key_size + size);
    if (!at)
        return;
    *at = (char)value.type;
    memcpy(mempcpy(at + 1, key, key_size), is_text ? value.text : (const char *)&value.number, size);
    document->values.size += 1 + key_size + size;
}

bool pcntr_doc_read(const struct pcntr_document *document, size_t *offset, struct pcntr_value *value)
{
    if (*offset >= document->values.size)
        return false;
    const char *at = document->values.data + *offset;
    const char *content = strchr(at + 1, '\0') + 1;
    *value = (struct pcntr_value){.type = (unsigned char)*at, .key = at + 1, .text = content};
    if (value->type != PCNTR_VALUE_TEXT)
        memcpy(&value->number, content, sizeof value->number);
    *offset += (size_t)(content - at) + (value->type == PCNTR_VALUE_TEXT ? strlen(content) + 1 : sizeof value->number);
    return true;
}

static void add(struct pcntr_document *document, enum pcntr_value_type type, const char *key, uint64_t number)
{
    add_value(document, (struct pcntr_value){.type = type, .key = key, .number = number});
}

void pcntr_doc_flag(struct pcntr_document *document, const char *key, bool flag)
{
    add(document, PCNTR_VALUE_FLAG, key, flag);
}

void pcntr_doc_number(struct pcntr_document *document, const char *key, uint64_t number)
{
    add(document, PCNTR_VALUE_NUMBER, key, number);
}

void pcntr_doc_signed(struct pcntr_document *document, const char *key, int64_t number)
{
    add(document, PCNTR_VALUE_SIGNED, key, (uint64_t)number);
}

void pcntr_doc_optional(struct pcntr_document *document, const char *key, bool known, uint64_t number)
{
    add(document, known ? PCNTR_VALUE_NUMBER : PCNTR_VALUE_NULL, key, number);
}

void pcntr_doc_hash(struct pcntr_document *document, const char *key, uint64_t hash)
{
    add(document, hash ? PCNTR_VALUE_HASH : PCNTR_VALUE_NULL, key, hash);
}

void pcntr_doc_text(struct pcntr_document *document, const char *key, const char *text)
{
    add_value(document, (struct pcntr_value){text ? PCNTR_VALUE_TEXT : PCNTR_VALUE_NULL, key, 0, text});
}

void pcntr_doc_object(struct pcntr_document *document, const char *key)
{
    add(document, PCNTR_VALUE_OBJECT, key, 0);
}

void pcntr_doc_list(struct pcntr_document *document, const char *key)
{
    add(document, PCNTR_VALUE_LIST, key, 0);
}

void pcntr_doc_end(struct pcntr_document *document)
{
    add(document, PCNTR_VALUE_END, NULL, 0);
}

void pcntr_doc_items(struct pcntr_document *document, const struct pcntr_doc_items *items)
{
    add(document, PCNTR_VALUE_ITEMS, NULL, (uintptr_t)items);
}

void pcntr_doc_break(struct pcntr_document *document)
{
    add(document, PCNTR_VALUE_BREAK, NULL, 0);
}

/* Nested, typed values on their way to a file, such as the metadata. Adding one only copies it, so that is cheap enough
 * to do with the lock held; collector/output formats the document later. Inside a list, `key` is NULL. */
#ifndef PCNTR_DOCUMENT_H
#define PCNTR_DOCUMENT_H

#include "base/text.h"

enum pcntr_value_type {
    PCNTR_VALUE_NULL,
    PCNTR_VALUE_FLAG,
    PCNTR_VALUE_NUMBER,
    PCNTR_VALUE_SIGNED,
    PCNTR_VALUE_HASH,
    PCNTR_VALUE_TEXT,
    PCNTR_VALUE_OBJECT,
    PCNTR_VALUE_LIST,
    PCNTR_VALUE_END,
    PCNTR_VALUE_BREAK,
    PCNTR_VALUE_ITEMS, /* its number is the address of a struct pcntr_doc_items */
};

struct pcntr_value {
    enum pcntr_value_type type;
    const char *key; /* empty inside a list */
    uint64_t number;
    const char *text;
};

/* All zeros is an empty one. It is itself an object, so it needs no pcntr_doc_object around its values. */
struct pcntr_document {
    struct pcntr_text values;
};

/* Reads the value at `*offset`, which starts at 0, and moves on to the next. False at the end. */
bool pcntr_doc_read(const struct pcntr_document *document, size_t *offset, struct pcntr_value *value);

void pcntr_doc_flag(struct pcntr_document *document, const char *key, bool flag);
void pcntr_doc_number(struct pcntr_document *document, const char *key, uint64_t number);
void pcntr_doc_signed(struct pcntr_document *document, const char *key, int64_t number);

/* Null unless `known`. */
void pcntr_doc_optional(struct pcntr_document *document, const char *key, bool known, uint64_t number);

/* A hash that identifies something across PEs. Null for 0. */
void pcntr_doc_hash(struct pcntr_document *document, const char *key, uint64_t hash);

/* Any bytes, which are copied. Null for NULL. */
void pcntr_doc_text(struct pcntr_document *document, const char *key, const char *text);

/* The values that follow, up to the matching pcntr_doc_end, are its members. They nest at most 63 deep. */
void pcntr_doc_object(struct pcntr_document *document, const char *key);
void pcntr_doc_list(struct pcntr_document *document, const char *key);
void pcntr_doc_end(struct pcntr_document *document);

/* Items of a list that are too many to copy. Each is made when the document is formatted, without the lock. */
struct pcntr_doc_items {
    size_t count;
    void (*add)(struct pcntr_document *document, size_t index);
};

/* `items` must last as long as the document. */
void pcntr_doc_items(struct pcntr_document *document, const struct pcntr_doc_items *items);

/* The next value starts a new line, for those who read the file by eye. */
void pcntr_doc_break(struct pcntr_document *document);

#endif

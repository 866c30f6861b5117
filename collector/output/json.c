#include "collector/output/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/digits.h"
#include "base/memory.h"

enum { ESCAPE_SIZE = sizeof "\\u0000" - 1, PUNCTUATION_ROOM = 16 };

/* The length of the well-formed UTF-8 sequence of several bytes at `bytes`, or 0. */
static size_t sequence_length(const unsigned char *bytes)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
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

/* Each of these returns the end of what it wrote. */
static char *put_string(char *at, const char *string)
{
    *at++ = '"';
    for (const unsigned char *byte = (const unsigned char *)string; *byte; byte++) {
        size_t length = *byte < 0x80 ? 1 : sequence_length(byte);
        if (length == 0 || *byte < 0x20 || *byte == '"' || *byte == '\\') {
            at += snprintf(at, ESCAPE_SIZE + 1, "\\u%04x", length ? *byte : 0xfffdU);
            continue;
        }
        while (--length)
            *at++ = (char)*byte++;
        *at++ = (char)*byte;
    }
    *at++ = '"';
    return at;
}

static char *put_value(char *at, const struct pcntr_value *value)
{
    switch (value->type) {
    case PCNTR_VALUE_FLAG:
        return stpcpy(at, value->number ? "true" : "false");
    case PCNTR_VALUE_NUMBER:
        return pcntr_put_number(at, value->number);
    case PCNTR_VALUE_SIGNED:
        return at + snprintf(at, PCNTR_NUMBER_ROOM + 1, "%" PRId64, (int64_t)value->number);
    case PCNTR_VALUE_HASH:
        return at + snprintf(at, PCNTR_NUMBER_ROOM + 1, "\"%016" PRIx64 "\"", value->number);
    case PCNTR_VALUE_TEXT:
        return put_string(at, value->text);
    case PCNTR_VALUE_OBJECT:
        return stpcpy(at, "{");
    case PCNTR_VALUE_LIST:
        return stpcpy(at, "[");
    default:
        return stpcpy(at, "null");
    }
}

struct place {
    uint64_t lists; /* a bit for each open list or object, the innermost lowest; 1 for a list */
    int depth;
    bool starts_line;
    bool is_one_line;
    pcntr_take_piece *take; /* NULL if the text is to be whole */
    void *argument;
};

static char *put_entry(char *at, const struct pcntr_value *value, struct place *place)
{
    bool in_list = place->lists & 1;
    bool starts_line = place->starts_line;
    place->starts_line = value->type == PCNTR_VALUE_BREAK;
    if (value->type == PCNTR_VALUE_BREAK)
        return at;
    if (value->type == PCNTR_VALUE_END) {
        place->lists >>= 1;
        place->depth--;
        return stpcpy(at, in_list ? "]" : "}");
    }
    if (at[-1] != '[' && at[-1] != '{')
        *at++ = ',';
    if (starts_line && !place->is_one_line)
        *at++ = '\n';
    else if (starts_line && place->depth == 0 && at[-1] == ',')
        *at++ = '\t';
    if (!in_list)
        at = stpcpy(put_string(at, value->key), ":");
    if (value->type == PCNTR_VALUE_OBJECT || value->type == PCNTR_VALUE_LIST) {
        place->lists = place->lists << 1 | (value->type == PCNTR_VALUE_LIST);
        place->depth++;
    }
    return put_value(at, value);
}

/* The last byte stays, since it tells whether a comma must follow. */
static void hand_over_piece(struct pcntr_text *json, const struct place *place)
{
    json->size--;
    place->take(json, place->argument);
    json->data[0] = json->data[json->size];
    json->size = 1;
}

static void add_value(struct pcntr_text *json, const struct pcntr_value *value, size_t stored_size, struct place *place)
{
    if (place->take && json->size > PCNTR_PIECE_BYTES)
        hand_over_piece(json, place);
    /* No stored byte takes more room than an escape. */
    char *at = pcntr_text_room(json, stored_size * ESCAPE_SIZE + PUNCTUATION_ROOM);
    if (at)
        json->size = (size_t)(put_entry(at, value, place) - json->data);
}

static void add_items(struct pcntr_text *json, const struct pcntr_doc_items *items, struct place *place)
{
    struct pcntr_document item = {0};
    struct pcntr_value value;
    for (size_t index = 0; index < items->count; index++) {
        pcntr_text_clear(&item.values);
        items->add(&item, index);
        json->failed |= item.values.failed;
        for (size_t start = 0, end = 0; pcntr_doc_read(&item, &end, &value); start = end)
            add_value(json, &value, end - start, place);
    }
    pcntr_free(item.values.data);
}

static void add_object(struct pcntr_text *json, const struct pcntr_document *document, struct place place)
{
    struct pcntr_value value;
    json->failed |= document->values.failed;
    pcntr_text_add(json, "{");
    for (size_t start = 0, end = 0; pcntr_doc_read(document, &end, &value); start = end) {
        if (value.type == PCNTR_VALUE_ITEMS)
            add_items(json, (const struct pcntr_doc_items *)(uintptr_t)value.number, &place);
        else
            add_value(json, &value, end - start, &place);
    }
    pcntr_text_add(json, place.is_one_line ? "}" : "}\n");
}

void pcntr_json_document(struct pcntr_text *json, const struct pcntr_document *document)
{
    add_object(json, document, (struct place){0});
}

void pcntr_json_in_pieces(const struct pcntr_document *document, pcntr_take_piece *take, void *argument)
{
    struct pcntr_text piece = {0};
    add_object(&piece, document, (struct place){.take = take, .argument = argument});
    take(&piece, argument);
    pcntr_free(piece.data);
}

void pcntr_json_line(struct pcntr_text *json, const struct pcntr_document *document)
{
    add_object(json, document, (struct place){.is_one_line = true});
}

/* Of what pcntr puts in a table, only the newline needs an escape. */
void pcntr_json_add_rows(struct pcntr_text *json, const char *key, const struct pcntr_text *csv)
{
    json->failed |= csv->failed;
    char *at = pcntr_text_room(json, strlen(key) * ESCAPE_SIZE + 2 * csv->size + PUNCTUATION_ROOM);
    if (!at || json->failed)
        return;
    at--;
    if (at[-1] != '{')
        *at++ = ',';
    at = stpcpy(put_string(at, key), ":\"");
    for (size_t from = 0; from < csv->size; from++) {
        if (csv->data[from] == '\n')
            at = stpcpy(at, "\\n");
        else
            *at++ = csv->data[from];
    }
    json->size = (size_t)(stpcpy(at, "\"}") - json->data);
}

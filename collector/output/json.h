/* A document as JSON. */
#ifndef PCNTR_JSON_H
#define PCNTR_JSON_H

#include "base/document.h"

/* Appends one object and a newline. A byte of text that is not UTF-8 becomes U+FFFD. */
void pcntr_json_document(struct pcntr_text *json, const struct pcntr_document *document);

/* The same, but `take` gets it piece by piece, so it is never whole in memory. */
void pcntr_json_in_pieces(const struct pcntr_document *document, pcntr_take_piece *take, void *argument);

/* One object on one line, without the newline. A break between the object's own members is a tab. */
void pcntr_json_line(struct pcntr_text *json, const struct pcntr_document *document);

/* Adds a member to the object that ends `json`: a string with rows of CSV. */
void pcntr_json_add_rows(struct pcntr_text *json, const char *key, const struct pcntr_text *csv);

#endif

/* Call paths, and the tree in which the sites document lists each frame of them once. */
#ifndef PCNTR_CODE_PATH_H
#define PCNTR_CODE_PATH_H

#include "base/document.h"
#include "base/modules.h"

enum { PCNTR_PATH_DEPTH = 128 };

struct pcntr_path {
    int depth;
    bool is_whole;                               /* it goes on to where its thread began */
    struct pcntr_place places[PCNTR_PATH_DEPTH]; /* innermost first */
};

/* The id of its innermost frame; PCNTR_UNKNOWN if it has none, or the tree is full. The code thread only. */
uint64_t pcntr_path_id(const struct pcntr_path *path);

uint64_t pcntr_frames_kept(void);

/* For the file thread. Each adds its items to the list that is open. */
void pcntr_describe_place(struct pcntr_document *document, struct pcntr_place place);
void pcntr_describe_frames(struct pcntr_document *document);
void pcntr_describe_python(struct pcntr_document *document);

#endif

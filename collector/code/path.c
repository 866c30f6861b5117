#include "collector/code/path.h"

#include "arch/frame_layout.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/table.h"
#include "collector/modules.h"
#include "core/python.h"

/* A frame takes about 25 bytes of the document. */
enum { MOST_FRAMES = 16384, BUDGET_PER_FRAME = 256 };

struct node {
    struct node *next; /* in the order of `id` */
    uint64_t id;       /* from 1 */
    uint64_t caller;   /* 0 where a thread begins, and PCNTR_UNKNOWN where a walk gave out */
    struct pcntr_place place;
    uintptr_t function; /* its first instruction, which tells unnamed functions apart; or 0 */
};

static struct pcntr_map nodes;
static struct node *first;
static struct node **last_link = &first;
static uint64_t count;

static void find_function(void *argument)
{
    struct node *node = argument;
    node->function = pcntr_frame_layout_at(node->place.address).function;
}

static const struct node *find_or_add(uint64_t caller, struct pcntr_place place)
{
    uint64_t key = pcntr_hash(pcntr_hash(pcntr_hash(0, caller), (uintptr_t)place.module), place.address);
    struct node *node = pcntr_map_get(&nodes, key);
    if (node || count >= pcntr_min(MOST_FRAMES, pcntr_settings()->max_output / BUDGET_PER_FRAME))
        return node;
    node = pcntr_allocate(sizeof *node);
    if (!node || !pcntr_map_put(&nodes, key, node)) {
        pcntr_free(node);
        return NULL;
    }
    *node = (struct node){NULL, count + 1, caller, place, 0};
    if (place.module)
        pcntr_while_libraries_stay(find_function, node);
    PCNTR_STORE(*last_link, node);
    PCNTR_STORE(count, node->id);
    last_link = &node->next;
    return node;
}

uint64_t pcntr_path_id(const struct pcntr_path *path)
{
    uint64_t id = pcntr_if_known(path->is_whole && path->depth, 0);
    for (int at = path->depth - 1; at >= 0; at--) {
        const struct node *node = find_or_add(id, path->places[at]);
        if (!node)
            return PCNTR_UNKNOWN;
        id = node->id;
    }
    return id;
}

uint64_t pcntr_frames_kept(void)
{
    return PCNTR_LOAD(count);
}

void pcntr_describe_place(struct pcntr_document *document, struct pcntr_place place)
{
    uint64_t module;
    uint64_t offset;
    if (pcntr_module_place(place.module, place.address, &module, &offset)) {
        pcntr_doc_number(document, NULL, module);
        pcntr_doc_number(document, NULL, offset);
    } else {
        pcntr_doc_signed(document, NULL, -1 - (int64_t)((uint64_t)place.address >> PCNTR_PYTHON_LINE_BITS));
        pcntr_doc_number(document, NULL, (uint32_t)place.address);
    }
}

void pcntr_describe_frames(struct pcntr_document *document)
{
    for (const struct node *node = PCNTR_LOAD(first); node; node = PCNTR_LOAD(node->next)) {
        pcntr_doc_list(document, NULL);
        pcntr_describe_place(document, node->place);
        pcntr_doc_optional(document, NULL, node->caller != PCNTR_UNKNOWN, node->caller);
        pcntr_doc_optional(document, NULL, node->function, node->place.address - node->function);
        pcntr_doc_end(document);
    }
}

void pcntr_describe_python(struct pcntr_document *document)
{
    for (const struct pcntr_python_function *function = PCNTR_LOAD(pcntr_python_functions); function;
         function = PCNTR_LOAD(function->next)) {
        pcntr_doc_list(document, NULL);
        pcntr_doc_text(document, NULL, function->file);
        pcntr_doc_text(document, NULL, function->name);
        pcntr_doc_end(document);
    }
}

#include "mpi/components.h"

#include <stdio.h>

#include "base/symbols.h"
#include "core/extension.h"
#include "core/process.h"
#include "mpi/library.h"

enum { MOST_COMPONENTS = 8, NAME_SIZE = 64 };

/* The start of mca_base_component_t. */
struct component {
    int mca_version[3];
    char project[16];
    int project_version[3];
    char framework[32];
    int framework_version[3];
    char name[NAME_SIZE];
};

static char chosen[MOST_COMPONENTS][NAME_SIZE + 8];
static int chosen_count;

static void add_metadata(struct pcntr_document *metadata)
{
    pcntr_doc_list(metadata, "components");
    for (int at = 0; at < chosen_count; at++)
        pcntr_doc_text(metadata, NULL, chosen[at]);
    pcntr_doc_end(metadata);
}

static void note(const char *framework, const char *name)
{
    static struct pcntr_extension extension = {.add_metadata = add_metadata};
    char full[sizeof *chosen];
    snprintf(full, sizeof full, "%.4s/%.63s", framework, name);
    pcntr_lock();
    int at = 0;
    while (at < chosen_count && strcmp(chosen[at], full) != 0)
        at++;
    if (at == chosen_count && at < MOST_COMPONENTS) {
        memcpy(chosen[chosen_count++], full, sizeof full);
        pcntr_extend(&extension);
        pcntr_metadata_changed();
    }
    pcntr_unlock();
}

static bool is_open_mpi(void)
{
    return pcntr_mpi_library.name && strcmp(pcntr_mpi_library.name, "Open MPI") == 0;
}

void pcntr_mpi_components_note_pml(void)
{
    if (!is_open_mpi() || !pcntr_mpi_may(PCNTR_SAFE_READ_COMPONENTS))
        return;
    const struct component *pml = pcntr_find_first("mca_pml_base_selected_component");
    if (pml && strcmp(pml->framework, "pml") == 0)
        note("pml", pml->name);
}

/* Each component but sm names its new windows, as in "rdma window 3". */
void pcntr_mpi_components_note_window(MPI_Win window)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    if (!is_open_mpi() || REAL(Win_get_name)(window, name, &length) != MPI_SUCCESS)
        return;
    name[strcspn(name, " ")] = '\0';
    note("osc", *name ? name : "sm");
}

#include "collector/output/host_files.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/map.h"
#include "collector/output/records.h"

static char stem[sizeof "host--12345678" + HOST_NAME_MAX];

/* The hash keeps machines of one name apart, whose appends a network file system would mix. */
static void name_host(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    char boot[64];
    gethostname(host, sizeof host - 1);
    pcntr_read_small_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    uint64_t hash = pcntr_hash_text(pcntr_hash_text(0, host), boot);
    for (char *at = host; *at; at++)
        if (!strchr(PCNTR_LETTERS_AND_DIGITS "-", *at))
            *at = '_';
    snprintf(stem, sizeof stem, "host-%s-%08" PRIx32, host, (uint32_t)(hash >> 32));
}

const char *pcntr_host_path(char path[PCNTR_PATH_SIZE], const char *suffix)
{
    char name[sizeof stem + 32];
    if (!*stem)
        name_host();
    snprintf(name, sizeof name, "%s.%.30s", stem, suffix);
    return pcntr_directory_file(path, name);
}

static bool has_pe(const char *path)
{
    return pcntr_record_exists(path, pcntr_directory_destination()->pe, PCNTR_METADATA_PART);
}

bool pcntr_host_has_pe(void)
{
    char path[PCNTR_PATH_SIZE];
    if (pcntr_directory_destination()->looks_at_all_hosts)
        return pcntr_directory_any_host(has_pe);
    return has_pe(pcntr_host_path(path, PCNTR_PES_SUFFIX));
}

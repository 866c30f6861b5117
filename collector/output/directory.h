/* Which directory the run goes to, and the small files by which its PEs agree without a message. For the file thread.
 */
#ifndef PCNTR_DIRECTORY_H
#define PCNTR_DIRECTORY_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum { PCNTR_ID_SIZE = 128, PCNTR_PATH_SIZE = PATH_MAX + 3 * PCNTR_ID_SIZE };

#define PCNTR_LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Of the file that every host has in the host layout. */
#define PCNTR_PES_SUFFIX "pes.jsonl"

/* The run id is `label`-`launch`. */
struct pcntr_destination {
    char output[PATH_MAX];   /* absolute, so that the program can change directory */
    char label[65];          /* such as the batch job's id, which the launcher may not pass to every PE */
    char launch[24];         /* the same on every PE */
    bool launch_is_unique;   /* PEs with the same `launch` belong to one run, whatever their labels */
    bool looks_at_all_hosts; /* for this PE's records of an earlier run with the same id */
    uint64_t spawned_by;     /* on spawned processes, a hash that identifies the launcher; else 0 */
    int pe;
};

enum pcntr_claim { PCNTR_OURS, PCNTR_TAKEN, PCNTR_FAILED };

/* Takes this PE's place in a directory that has the run's id, unless an earlier run with that id did. A PE in init only
 * looks. */
typedef enum pcntr_claim (*pcntr_take_files)(bool in_init);

/* Finds or makes the run's directory. Warns, sets errno and returns false if there is nowhere to write. */
bool pcntr_directory_open(const struct pcntr_destination *chosen, pcntr_take_files take);

/* The same for a PE that is still in init, but it gives no warning. */
bool pcntr_directory_open_in_init(const struct pcntr_destination *chosen, pcntr_take_files take);

/* Makes the directory again if it was deleted, or moves to another if a later run has taken it. Warns and returns false
 * if that fails. */
bool pcntr_directory_keep(void);

const char *pcntr_directory_run_id(void);

const struct pcntr_destination *pcntr_directory_destination(void);

/* The path of a file in the directory. */
const char *pcntr_directory_file(char path[PCNTR_PATH_SIZE], const char *name);

/* The path of one of this PE's files in the default layout. */
const char *pcntr_directory_path(char path[PCNTR_PATH_SIZE], const char *suffix);

/* The empty file is the claim of the PE that creates it. */
enum pcntr_claim pcntr_directory_claim(const char *path);

/* Whether the directory has some host's file of PEs for which `holds` is true. */
bool pcntr_directory_any_host(bool (*holds)(const char *path));

/* Looks in the output directory for another run whose processes the launcher spawned, and gives its path. */
bool pcntr_directory_find_spawned(uint64_t launcher, char path[PCNTR_PATH_SIZE]);

/* Leaves a line in the output directory that says why the job has no data. */
void pcntr_directory_explain_no_data(const char *output, const char *reason);

#endif

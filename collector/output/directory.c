#include "collector/output/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "collector/output/files.h"

enum { MOST_ATTEMPTS = 1000, MOST_LOOKS_AT_CLAIM = 20000 };

#define SPAWNED_MARK ".spawned-%016" PRIx64

static struct pcntr_destination destination;
static char directory[PATH_MAX + PCNTR_ID_SIZE];
static char launch[sizeof destination.launch + 16]; /* with a number, if an earlier run had the same */
static char run_id[PCNTR_ID_SIZE];
static pcntr_take_files take_files;
static bool is_in_init;

const char *pcntr_directory_file(char path[PCNTR_PATH_SIZE], const char *name)
{
    snprintf(path, PCNTR_PATH_SIZE, "%s/%.150s", directory, name);
    return path;
}

const char *pcntr_directory_path(char path[PCNTR_PATH_SIZE], const char *suffix)
{
    snprintf(path, PCNTR_PATH_SIZE, "%s/pe-%06d.%.50s", directory, destination.pe, suffix);
    return path;
}

const char *pcntr_directory_run_id(void)
{
    return run_id;
}

const struct pcntr_destination *pcntr_directory_destination(void)
{
    return &destination;
}

enum pcntr_claim pcntr_directory_claim(const char *path)
{
    if (pcntr_file_create(path, "", 0))
        return PCNTR_OURS;
    return errno == EEXIST ? PCNTR_TAKEN : PCNTR_FAILED;
}

static bool is_such_host(const char *name, void *condition)
{
    bool (*holds)(const char *path) = condition;
    char path[PCNTR_PATH_SIZE];
    /* A host's name has no dot here. */
    const char *suffix = strchr(name, '.');
    return strncmp(name, "host-", strlen("host-")) == 0 && suffix && strcmp(suffix + 1, PCNTR_PES_SUFFIX) == 0 &&
           holds(pcntr_directory_file(path, name));
}

bool pcntr_directory_any_host(bool (*holds)(const char *path))
{
    return pcntr_search_directory(directory, is_such_host, holds);
}

static bool make_directories(char *path)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return true;
    if (errno != ENOENT)
        return false;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int error = mkdir(path, 0777) == 0 ? 0 : errno;
        bool exists = access(path, F_OK) == 0;
        *slash = '/';
        errno = error;
        if (!exists)
            return false;
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

static void set_run_id(const char *id)
{
    snprintf(run_id, sizeof run_id, "%s", id);
    for (char *at = run_id; *at; at++)
        if (!strchr(PCNTR_LETTERS_AND_DIGITS, *at) && (at == run_id || !strchr("._-", *at)))
            *at = '_';
}

static bool read_id(const char *path, char id[PCNTR_ID_SIZE])
{
    bool has_text = pcntr_read_small_file(path, id, PCNTR_ID_SIZE);
    id[strcspn(id, "\n")] = '\0';
    return has_text;
}

static bool is_of_this_launch(const char *id)
{
    size_t length = strlen(id);
    if (!destination.launch_is_unique || length <= strlen(launch))
        return strcmp(id, run_id) == 0;
    return strcmp(id + length - strlen(launch), launch) == 0;
}

/* The first PE to come writes its run id into the file, and the others of its launch take that id. */
static enum pcntr_claim claim_file(const char *path)
{
    char id[PCNTR_ID_SIZE + 1];
    snprintf(id, sizeof id, "%s\n", run_id);
    if (pcntr_file_create(path, id, strlen(id)))
        return PCNTR_OURS;
    if (errno != EEXIST)
        return PCNTR_FAILED;
    /* That PE may have made the file and not yet written it. It removes the file if the disk is full. */
    for (int look = 0; !read_id(path, id) && look < MOST_LOOKS_AT_CLAIM; look++) {
        if (access(path, F_OK) != 0) {
            errno = ENOSPC;
            return PCNTR_FAILED;
        }
        nanosleep(&(struct timespec){.tv_nsec = (long)(100 * PCNTR_MICROSECOND)}, NULL);
    }
    if (!is_of_this_launch(id))
        return PCNTR_TAKEN;
    set_run_id(id);
    return PCNTR_OURS;
}

static enum pcntr_claim claim_directory(void)
{
    char path[PCNTR_PATH_SIZE];
    char mark[32];
    enum pcntr_claim claim =
        make_directories(directory) ? claim_file(pcntr_directory_file(path, "run-id")) : PCNTR_FAILED;
    snprintf(mark, sizeof mark, SPAWNED_MARK, destination.spawned_by);
    if (claim == PCNTR_OURS && destination.spawned_by)
        pcntr_file_create(pcntr_directory_file(path, mark), "", 0);
    return claim;
}

static bool has_run_id(void)
{
    char path[PCNTR_PATH_SIZE];
    return access(pcntr_directory_file(path, "run-id"), F_OK) == 0;
}

static bool is_of_some_run(const char *name, void *unused)
{
    (void)unused;
    return strncmp(name, "pe-000000.json", strlen("pe-000000.json")) == 0 ||
           (strncmp(name, "host-", strlen("host-")) == 0 && strstr(name, "." PCNTR_PES_SUFFIX));
}

/* A run that was copied here without its run-id file, or compressed. It cannot be ours, whose PEs write that file
 * first. */
static bool holds_copied_run(void)
{
    if (has_run_id())
        return false;
    return pcntr_search_directory(directory, is_of_some_run, NULL) && !has_run_id();
}

static enum pcntr_claim take_place(void)
{
    enum pcntr_claim claim = holds_copied_run() ? PCNTR_TAKEN : claim_directory();
    return claim == PCNTR_OURS ? take_files(is_in_init) : claim;
}

static void name_run(int attempt)
{
    char id[PCNTR_ID_SIZE];
    snprintf(launch, sizeof launch, attempt > 1 ? "-%s-%d" : "-%s", destination.launch, attempt);
    snprintf(id, sizeof id, "%s%s", destination.label, launch);
    set_run_id(id);
}

/* The subdirectory is named by the run id, so PEs whose labels may differ first agree on that. */
static enum pcntr_claim take_subdirectory(void)
{
    char path[PCNTR_PATH_SIZE];
    snprintf(path, sizeof path, "%s/.launch%s", destination.output, launch);
    if (destination.launch_is_unique && make_directories(destination.output) && claim_file(path) == PCNTR_FAILED)
        return PCNTR_FAILED;
    snprintf(directory, sizeof directory, "%s/%s", destination.output, run_id);
    return take_place();
}

/* Where the launcher does not tell runs apart, each PE finds its own file from an earlier run and tries the next name.
 */
static enum pcntr_claim move_aside(void)
{
    char path[PCNTR_PATH_SIZE];
    char owner[PCNTR_ID_SIZE];
    read_id(pcntr_directory_file(path, "run-id"), owner);
    enum pcntr_claim claim = PCNTR_TAKEN;
    for (int attempt = is_of_this_launch(owner) ? 2 : 1; claim == PCNTR_TAKEN && attempt <= MOST_ATTEMPTS; attempt++) {
        name_run(attempt);
        claim = take_subdirectory();
    }
    return claim;
}

static bool find_place(const struct pcntr_destination *chosen, bool in_init)
{
    is_in_init = in_init;
    destination = *chosen;
    name_run(1);
    snprintf(directory, sizeof directory, "%s", destination.output);
    enum pcntr_claim claim = take_place();
    return (claim == PCNTR_TAKEN ? move_aside() : claim) == PCNTR_OURS;
}

bool pcntr_directory_open_in_init(const struct pcntr_destination *chosen, pcntr_take_files take)
{
    take_files = take;
    return find_place(chosen, true);
}

bool pcntr_directory_open(const struct pcntr_destination *chosen, pcntr_take_files take)
{
    take_files = take;
    if (find_place(chosen, false))
        return true;
    int error = errno;
    if (pcntr_is_lack_of_space(error))
        return pcntr_report_write_error(directory);
    pcntr_warn("output", "cannot write to %.400s (%s), so the run is not recorded; %s", directory,
               pcntr_errno_text(error), pcntr_write_advice(error));
    errno = error;
    return false;
}

/* All PEs ask this at every write. A host answers stat from its cache, where each open would go to the file server. */
static bool is_still_ours(void)
{
    static struct stat when_read;
    struct stat status;
    char path[PCNTR_PATH_SIZE];
    char owner[PCNTR_ID_SIZE];
    if (stat(pcntr_directory_file(path, "run-id"), &status) != 0)
        return false;
    if (status.st_ino == when_read.st_ino && pcntr_nanoseconds(status.st_ctim) == pcntr_nanoseconds(when_read.st_ctim))
        return true;
    /* A file that cannot be read just now is no sign of another owner. */
    if (!read_id(path, owner))
        return true;
    if (strcmp(owner, run_id) != 0)
        return false;
    when_read = status;
    return true;
}

bool pcntr_directory_keep(void)
{
    if (is_still_ours())
        return true;
    enum pcntr_claim claim = claim_directory();
    return (claim == PCNTR_TAKEN ? move_aside() : claim) == PCNTR_OURS || pcntr_report_write_error(directory);
}

struct spawn_search {
    uint64_t launcher;
    char *path;
};

static bool is_spawned_run(const char *name, void *argument)
{
    const struct spawn_search *search = argument;
    char mark[PCNTR_PATH_SIZE];
    snprintf(mark, sizeof mark, "%s/%.255s/" SPAWNED_MARK, destination.output, name, search->launcher);
    snprintf(search->path, PCNTR_PATH_SIZE, "%s/%.255s", destination.output, name);
    return strcmp(name, run_id) != 0 && access(mark, F_OK) == 0;
}

bool pcntr_directory_find_spawned(uint64_t launcher, char path[PCNTR_PATH_SIZE])
{
    return pcntr_search_directory(destination.output, is_spawned_run, &(struct spawn_search){launcher, path});
}

void pcntr_directory_explain_no_data(const char *output, const char *reason)
{
    char path[PCNTR_PATH_SIZE];
    snprintf(path, sizeof path, "%s", output);
    if (!make_directories(path))
        return;
    snprintf(path, sizeof path, "%s/no-data.txt", output);
    pcntr_file_create(path, reason, strlen(reason));
}

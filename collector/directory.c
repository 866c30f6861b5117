#include "collector/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/identity.h"
#include "core/log.h"
#include "core/process.h"

enum { MOST_RUNS_OF_ONE_ID = 1000, MOST_LOOKS_AT_CLAIM = 20000, PATH_SIZE = PATH_MAX + 2 * PCNTR_ID_SIZE };

static char directory[PATH_MAX + PCNTR_ID_SIZE];
static bool is_open;

static int create(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static const char *path_of(char path[PATH_SIZE], const char *name)
{
    snprintf(path, PATH_SIZE, "%s/%.100s", directory, name);
    return path;
}

static const char *pe_path(char path[PATH_SIZE], const char *suffix, const char *ending)
{
    snprintf(path, PATH_SIZE, "%s/pe-%06d.%.50s%.10s", directory, pcntr_process.pe, suffix, ending);
    return path;
}

static bool write_at(int descriptor, off_t *offset, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = pwrite(descriptor, bytes, size, *offset);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        bytes += written;
        size -= (size_t)written;
        *offset += written;
    }
    return true;
}

/* Closes the descriptor, which may be -1. */
static bool write_whole(int descriptor, const char *bytes, size_t size)
{
    if (descriptor < 0)
        return false;
    off_t offset = 0;
    bool written = write_at(descriptor, &offset, bytes, size);
    int error = errno;
    /* A network file system may report a full disk only here. */
    if (close(descriptor) != 0)
        return false;
    errno = error;
    return written;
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

enum claim { OURS, TAKEN, FAILED };

static enum claim claim_directory(void)
{
    char path[PATH_SIZE];
    char line[PCNTR_ID_SIZE + 1];
    snprintf(line, sizeof line, "%s\n", pcntr_identity.run_id);
    /* A run that was copied here without its claim. Ours cannot have written before claiming. */
    bool has_run = access(path_of(path, "pe-000000.json"), F_OK) == 0;
    if (has_run && access(path_of(path, "run-id"), F_OK) != 0)
        return TAKEN;
    int claim = create(path_of(path, "run-id"));
    if (claim >= 0) {
        if (write_whole(claim, line, strlen(line)))
            return OURS;
        int error = errno;
        unlink(path);
        errno = error;
        return FAILED;
    }
    if (errno != EEXIST)
        return FAILED;
    /* Whoever made the claim may not have written it yet. */
    char owner[sizeof line] = "";
    for (int look = 0; look < MOST_LOOKS_AT_CLAIM && !pcntr_read_small_file(path, owner, sizeof owner); look++) {
        if (access(path, F_OK) != 0) {
            errno = ENOSPC;
            return FAILED;
        }
        nanosleep(&(struct timespec){.tv_nsec = (long)(100 * PCNTR_MICROSECOND)}, NULL);
    }
    return strcmp(owner, line) == 0 ? OURS : TAKEN;
}

static enum claim take_place(void)
{
    char path[PATH_SIZE];
    enum claim claim = make_directories(directory) ? claim_directory() : FAILED;
    if (claim != OURS)
        return claim;
    int metadata = create(pe_path(path, "json", ""));
    if (metadata < 0)
        return errno == EEXIST ? TAKEN : FAILED;
    close(metadata);
    return OURS;
}

bool pcntr_directory_open(void)
{
    char id[PCNTR_ID_SIZE];
    memcpy(id, pcntr_identity.run_id, sizeof id);
    snprintf(directory, sizeof directory, "%s", pcntr_identity.output);
    enum claim claim = take_place();
    /* Where the launcher does not tell runs apart, each PE finds its own file from the earlier run and moves on. */
    for (int run = 1; claim == TAKEN && run <= MOST_RUNS_OF_ONE_ID; run++) {
        char path[PATH_SIZE];
        char owner[PCNTR_ID_SIZE + 1];
        pcntr_read_small_file(path_of(path, "run-id"), owner, sizeof owner);
        owner[strcspn(owner, "\n")] = '\0';
        if (run > 1 || strcmp(owner, id) == 0)
            snprintf(pcntr_identity.run_id, PCNTR_ID_SIZE, "%.110s-%d", id, run + 1);
        snprintf(directory, sizeof directory, "%s/%s", pcntr_identity.output, pcntr_identity.run_id);
        claim = take_place();
    }
    is_open = claim == OURS;
    if (!is_open)
        pcntr_warn("output",
                   "cannot write to %.400s (%s), so the run is not recorded; set PCNTR_OUTPUT to a writable "
                   "directory with room",
                   directory, pcntr_errno_text(errno));
    return is_open;
}

bool pcntr_directory_claim_warning(const char *id)
{
    char name[64];
    char path[PATH_SIZE];
    snprintf(name, sizeof name, ".warned-%s", id);
    int marker = is_open ? create(path_of(path, name)) : -1;
    if (marker < 0)
        return !(is_open && errno == EEXIST) && pcntr_process.pe == 0;
    close(marker);
    return true;
}

void pcntr_directory_explain_no_data(const char *reason)
{
    char output[PATH_MAX];
    char path[PATH_SIZE];
    memcpy(output, pcntr_identity.output, sizeof output);
    snprintf(path, sizeof path, "%s/no-data.txt", output);
    if (make_directories(output))
        write_whole(create(path), reason, strlen(reason));
}

static bool report_loss(const char *path)
{
    pcntr_warn("write",
               "cannot write %.400s (%s), so part of the run is lost; free some space or set PCNTR_OUTPUT to "
               "another file system",
               path, pcntr_errno_text(errno));
    return false;
}

bool pcntr_file_append(struct pcntr_growing_file *file, const char *suffix, const char *header,
                       const struct pcntr_text *rows, const struct pcntr_text *provisional)
{
    char path[PATH_SIZE];
    if (rows->failed || provisional->failed) {
        pcntr_warn_out_of_memory();
        return false;
    }
    if (!rows->size && !provisional->size && file->size == file->kept)
        return true;
    if (!file->made) {
        file->descriptor = create(pe_path(path, suffix, ""));
        file->made = file->descriptor >= 0;
        if (!file->made)
            return report_loss(path);
    }
    off_t end = file->kept;
    bool written = (end > 0 || write_at(file->descriptor, &end, header, strlen(header))) &&
                   write_at(file->descriptor, &end, rows->data, rows->size);
    off_t reached = end;
    if (written) {
        file->kept = end;
        written = write_at(file->descriptor, &reached, provisional->data, provisional->size);
    }
    if (!written)
        report_loss(pe_path(path, suffix, ""));
    /* No half of a row stays behind, whether from a failed write or from longer provisional rows. */
    end = written ? reached : file->kept;
    if ((file->size > end || reached > end) && ftruncate(file->descriptor, end) != 0)
        written = report_loss(pe_path(path, suffix, ""));
    file->size = end;
    return written;
}

/* On a full disk the blocks that a file already has are the only ones to be had. */
static bool overwrite(const char *path, const struct pcntr_text *content)
{
    struct stat old;
    if (stat(path, &old) != 0 || (off_t)content->size < old.st_size || (off_t)content->size > old.st_blocks * 512)
        return false;
    return write_whole(open(path, O_WRONLY | O_CLOEXEC), content->data, content->size);
}

bool pcntr_file_replace(const char *suffix, const struct pcntr_text *content)
{
    char path[PATH_SIZE];
    char temporary[PATH_SIZE];
    if (content->failed) {
        pcntr_warn_out_of_memory();
        return false;
    }
    pe_path(path, suffix, "");
    pe_path(temporary, suffix, ".tmp");
    if (write_whole(create(temporary), content->data, content->size)) {
        /* Renaming over a file makes ext4 write it to the disk at once, which an exchange does not. */
        if (renameat2(AT_FDCWD, temporary, AT_FDCWD, path, RENAME_EXCHANGE) == 0)
            return unlink(temporary) == 0 || report_loss(temporary);
        if (rename(temporary, path) == 0)
            return true;
    }
    report_loss(path);
    unlink(temporary);
    return overwrite(path, content);
}

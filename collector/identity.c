#include "collector/identity.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/map.h"
#include "core/process.h"
#include "core/settings.h"

enum { MOST_ANCESTORS = 8, LONGEST_COMMAND = 8192 };

struct pcntr_identity pcntr_identity;

size_t pcntr_read_small_file(const char *path, char *content, size_t capacity)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = file < 0 ? 0 : read(file, content, capacity - 1);
    if (file >= 0)
        close(file);
    size = size > 0 ? size : 0;
    content[size] = '\0';
    return (size_t)size;
}

/* The value of the first of these variables that is set, or "". */
static const char *first_set(const char *const *names)
{
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return value;
    }
    return "";
}

#define FIRST_SET(...) first_set((const char *const[]){__VA_ARGS__, NULL})

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = pcntr_hash(hash, (unsigned char)*text);
    return hash;
}

static long parent_of(long pid)
{
    char path[64];
    char status[512];
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    pcntr_read_small_file(path, status, sizeof status);
    /* The fields are: pid (name) state parent. */
    const char *after_name = strrchr(status, ')');
    return after_name && strlen(after_name) > 4 ? strtol(after_name + 4, NULL, 10) : 0;
}

/* Hydra puts no job id in the environment, but its proxies on all hosts are given the same control port. */
static uint64_t hydra_launch(void)
{
    long pid = getppid();
    for (int generation = 0; generation < MOST_ANCESTORS && pid > 1; generation++, pid = parent_of(pid)) {
        char path[64];
        char command[2048];
        snprintf(path, sizeof path, "/proc/%ld/cmdline", pid);
        const char *end = command + pcntr_read_small_file(path, command, sizeof command);
        uint64_t hash = 0;
        const char *option = "";
        for (const char *word = command; word < end; option = word, word += strlen(word) + 1)
            if (strcmp(option, "--control-port") == 0 || (hash && strcmp(option, "--pgid") == 0))
                hash = hash_text(hash, word);
        if (hash)
            return hash;
    }
    return 0;
}

/* Tells this launch from every other; 0 if nothing does. */
static uint64_t launch(int pes)
{
    uint64_t hydra = *FIRST_SET("PMI_FD", "PMI_PORT") ? hydra_launch() : 0;
    if (hydra)
        return hydra;
    const char *launcher_job = FIRST_SET("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PALS_APID", "ALPS_APP_ID");
    /* Open MPI's job ids have 16 bits, so its random key is taken too. */
    if (*launcher_job)
        return hash_text(hash_text(0, launcher_job), FIRST_SET("OMPI_MCA_orte_precondition_transports"));
    return pes == 1 ? pcntr_hash(pcntr_process.start.realtime_ns, (uint64_t)getpid()) : 0;
}

static void make_run_id(int pes)
{
    const struct pcntr_identity *self = &pcntr_identity;
    const char *given = pcntr_settings()->run_id;
    const char *stem = *given ? given : self->job;
    char ending[32];
    uint64_t hash = launch(pes);
    if (hash)
        snprintf(ending, sizeof ending, "%012llx", (unsigned long long)(hash >> 16));
    else if (*self->step)
        snprintf(ending, sizeof ending, "%.20s", self->step);
    else
        snprintf(ending, sizeof ending, "%dpes", pes);
    char *id = pcntr_identity.run_id;
    snprintf(id, PCNTR_ID_SIZE, "%.64s-%s", *stem ? stem : "run", ending);
    for (char *at = id; *at; at++)
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", *at) &&
            (at == id || !strchr("._-", *at)))
            *at = '_';
}

void pcntr_identify(int pes)
{
    struct pcntr_identity *self = &pcntr_identity;
    snprintf(self->job, sizeof self->job, "%s", FIRST_SET("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"));
    snprintf(self->step, sizeof self->step, "%s", FIRST_SET("SLURM_STEP_ID"));
    make_run_id(pes);

    const char *output = pcntr_settings()->output;
    if (output[0] == '/' || !getcwd(self->output, sizeof self->output))
        self->output[0] = '\0';
    size_t length = strlen(self->output);
    snprintf(self->output + length, sizeof self->output - length, "%s%s", length ? "/" : "", output);
}

void pcntr_describe_process(struct pcntr_text *json)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    pcntr_text_json(json, ",\"host\":", host);
    pcntr_text_number(json, ",\"pid\":", (uint64_t)getpid());

    char command[LONGEST_COMMAND];
    const char *end = command + pcntr_read_small_file("/proc/self/cmdline", command, sizeof command);
    pcntr_text_add(json, ",\"command\":[");
    for (const char *word = command; word < end; word += strlen(word) + 1) {
        pcntr_text_comma(json);
        pcntr_text_json(json, "", word);
    }
    pcntr_text_json(json, "],\"job\":{\"id\":", *pcntr_identity.job ? pcntr_identity.job : NULL);
    pcntr_text_json(json, ",\"step\":", *pcntr_identity.step ? pcntr_identity.step : NULL);
    pcntr_text_add(json, "}");
}

void pcntr_describe_clock_domain(struct pcntr_text *json, const char *prefix)
{
    char boot[64];
    char time_namespace[64] = "";
    char domain[sizeof boot + sizeof time_namespace];
    if (!pcntr_read_small_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot))
        gethostname(boot, sizeof boot - 1);
    boot[sizeof boot - 1] = '\0';
    boot[strcspn(boot, "\n")] = '\0';
    if (readlink("/proc/self/ns/time", time_namespace, sizeof time_namespace - 1) < 0)
        time_namespace[0] = '\0';
    snprintf(domain, sizeof domain, "%s %s", boot, time_namespace);
    pcntr_text_json(json, prefix, domain);
}

bool pcntr_launched_first(void)
{
    const char *rank = FIRST_SET("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID");
    return !*rank || strcmp(rank, "0") == 0;
}

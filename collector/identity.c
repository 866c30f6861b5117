#include "collector/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/start.h"
#include "collector/secrets.h"

enum { MOST_ANCESTORS = 64, LONGEST_COMMAND = 8192 };

/* In a larger job, it costs too much for every PE to read every host's metadata. */
enum { MOST_PES_THAT_LOOK_AT_ALL_HOSTS = 256 };

struct pcntr_identity pcntr_identity;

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

/* Hydra puts no job id in the environment, but its proxies on all hosts are given the same control port, and for each
 * spawn another process group. */
static void ask_hydra_proxy(struct pcntr_identity *self)
{
    long pid = getppid();
    for (int generation = 0; generation < MOST_ANCESTORS && pid > 1; generation++, pid = parent_of(pid)) {
        char path[64];
        char command[2048];
        snprintf(path, sizeof path, "/proc/%ld/cmdline", pid);
        const char *end = command + pcntr_read_small_file(path, command, sizeof command);
        uint64_t port = 0;
        const char *option = "";
        for (const char *word = command; word < end; option = word, word += strlen(word) + 1) {
            if (strcmp(option, "--control-port") == 0)
                self->launcher = self->launch = port = pcntr_hash_text(0, word);
            else if (port && strcmp(option, "--pgid") == 0)
                self->launch = pcntr_hash_text(port, word);
        }
        if (port)
            return;
    }
}

/* The same before and after init. */
static uint64_t process_hash(void)
{
    static uint64_t hash;
    if (!hash)
        hash = pcntr_hash(pcntr_clock(CLOCK_REALTIME), (uint64_t)getpid());
    return hash;
}

static void identify_launch(struct pcntr_identity *self)
{
    const char *launch = FIRST_SET("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PALS_APID", "ALPS_APP_ID");
    const char *intel_launcher = FIRST_SET("I_MPI_HYDRA_UUID");
    /* Open MPI 4's job ids have 16 bits, so its random key is taken too. Open MPI 5's are LAUNCHER@NUMBER. */
    const char *key = FIRST_SET("OMPI_MCA_orte_precondition_transports");
    char launcher[256];
    snprintf(launcher, sizeof launcher, "%s", FIRST_SET("OMPI_MCA_orte_hnp_uri", "PMIX_NAMESPACE", "I_MPI_HYDRA_UUID"));
    launcher[strcspn(launcher, "@")] = '\0';
    self->launcher = pcntr_hash_text(0, launcher);
    self->may_be_under_hydra = *FIRST_SET("PMI_FD", "PMI_PORT");
    self->was_spawned = *FIRST_SET("OMPI_PARENT_PORT") || strcmp(FIRST_SET("PMI_SPAWNED"), "1") == 0;
    /* A job that Slurm has requeued numbers its steps from 0 again. Only srun surely gives every PE the count. */
    self->restarts = (unsigned)strtoul(FIRST_SET("SLURM_RESTART_COUNT"), NULL, 10);
    if (strncmp(launch, "slurm.", strlen("slurm.")) == 0)
        self->launch = pcntr_hash(pcntr_hash_text(pcntr_hash_text(0, launch), key), self->restarts);
    else if (*launch)
        self->launch = pcntr_hash_text(pcntr_hash_text(0, launch), key);
    else if (*intel_launcher)
        self->launch = pcntr_hash_text(pcntr_hash_text(0, intel_launcher), self->was_spawned ? "spawned" : "");
    else if (self->pes == 1)
        self->launch = process_hash();
}

/* Open MPI reaches other hosts through ssh, which passes no job id on, unless Slurm starts them. Where each host writes
 * to a disk of its own, the PEs cannot agree on a label through a file, so none of them uses the job's. */
static bool others_may_lack_job_id(const struct pcntr_identity *self)
{
    const char *on_this_host = FIRST_SET("OMPI_COMM_WORLD_LOCAL_SIZE");
    return *on_this_host && strtol(on_this_host, NULL, 10) < self->pes && !*FIRST_SET("SLURM_JOB_ID");
}

/* Its size is 0 if the launcher gives none. */
static struct pcntr_launcher_rank rank_by_launcher(void)
{
    /* A launcher that runs inside a batch job passes that job's variables on, so Slurm's come last. */
    static const char *const names[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t at = 0; at < sizeof names / sizeof *names; at++) {
        const char *number = FIRST_SET(names[at][0]);
        long pe = strtol(number, NULL, 10);
        long pes = strtol(FIRST_SET(names[at][1]), NULL, 10);
        if (*number && pe >= 0 && pe < pes && pes <= INT_MAX)
            return (struct pcntr_launcher_rank){(int)pe, (int)pes};
    }
    return (struct pcntr_launcher_rank){0};
}

void pcntr_identify(struct pcntr_identity *self, int pe, int pes)
{
    struct pcntr_destination *destination = &self->destination;
    self->pes = pes;
    destination->pe = pe;
    snprintf(self->job, sizeof self->job, "%s", FIRST_SET("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"));
    snprintf(self->step, sizeof self->step, "%s", FIRST_SET("SLURM_STEP_ID"));
    identify_launch(self);
    /* Hydra may have been asked for one process from inside a larger job, whose variables it passes on. */
    bool may_be_astray = pes == 1 && strcmp(FIRST_SET("PMI_SIZE"), "1") != 0;
    self->launched_as = may_be_astray ? rank_by_launcher() : (struct pcntr_launcher_rank){0};

    const char *label = pcntr_settings()->run_id;
    if (!*label)
        label = *self->job && !others_may_lack_job_id(self) ? self->job : "run";
    snprintf(destination->label, sizeof destination->label, "%.64s", label);

    const char *output = pcntr_settings()->output;
    const char *start = output[0] == '/' ? NULL : pcntr_first_directory();
    snprintf(destination->output, sizeof destination->output, "%s%s%s", start ? start : "", start ? "/" : "", output);
}

bool pcntr_identify_by_launcher(struct pcntr_identity *self)
{
    struct pcntr_launcher_rank rank = rank_by_launcher();
    if (rank.pes)
        pcntr_identify(self, rank.pe, rank.pes);
    return rank.pes > 0;
}

const struct pcntr_destination *pcntr_find_destination(struct pcntr_identity *self)
{
    struct pcntr_destination *destination = &self->destination;
    if (self->may_be_under_hydra)
        ask_hydra_proxy(self);
    destination->launch_is_unique = self->launch;
    destination->looks_at_all_hosts = !self->launch && !*self->step && self->pes <= MOST_PES_THAT_LOOK_AT_ALL_HOSTS;
    destination->spawned_by = self->was_spawned ? self->launcher : 0;
    /* Processes that started alone are all PE 0, and would race for one host's files if they had the same id. */
    uint64_t rank_and_size = (uint64_t)self->launched_as.pe << 32 | (uint64_t)self->pes;
    /* With the size in it, a launch that happens to repeat an earlier one's hash finds the files of all its PEs taken.
     */
    if (self->launch)
        snprintf(destination->launch, sizeof destination->launch, "%012llx",
                 (unsigned long long)(pcntr_hash(self->launch, rank_and_size) >> 16));
    else if (*self->step && self->restarts)
        snprintf(destination->launch, sizeof destination->launch, "%.10s.%u", self->step, self->restarts);
    else if (*self->step)
        snprintf(destination->launch, sizeof destination->launch, "%.20s", self->step);
    else
        snprintf(destination->launch, sizeof destination->launch, "%dpes", self->pes);
    return destination;
}

void pcntr_describe_process(struct pcntr_document *metadata, const struct pcntr_identity *self)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    pcntr_doc_text(metadata, "host", host);
    pcntr_doc_number(metadata, "pid", (uint64_t)getpid());

    char command[LONGEST_COMMAND];
    const char *end = command + pcntr_read_small_file("/proc/self/cmdline", command, sizeof command);
    pcntr_doc_list(metadata, "command");
    struct pcntr_text masked = {0};
    for (const char *word = command, *before = ""; word < end; before = word, word += strlen(word) + 1)
        pcntr_doc_text(metadata, NULL, pcntr_mask_secrets(&masked, word, before));
    pcntr_free(masked.data);
    pcntr_doc_end(metadata);
    pcntr_doc_object(metadata, "job");
    pcntr_doc_text(metadata, "id", *self->job ? self->job : NULL);
    pcntr_doc_text(metadata, "step", *self->step ? self->step : NULL);
    pcntr_doc_end(metadata);
    if (self->launched_as.pes > 1) {
        pcntr_doc_object(metadata, "launched_as");
        pcntr_doc_number(metadata, "pe", (uint64_t)self->launched_as.pe);
        pcntr_doc_number(metadata, "pes", (uint64_t)self->launched_as.pes);
        pcntr_doc_end(metadata);
    }
}

void pcntr_describe_clock_domain(struct pcntr_document *metadata, const char *key)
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
    pcntr_doc_text(metadata, key, domain);
}

bool pcntr_launched_on_one_host(int pes)
{
    const char *on_this_host = FIRST_SET("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE",
                                         "PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE");
    if (*on_this_host)
        return strtol(on_this_host, NULL, 10) >= pes;
    return pes == 1 || (strcmp(FIRST_SET("SLURM_STEP_NUM_NODES"), "1") == 0 &&
                        strtol(FIRST_SET("SLURM_STEP_NUM_TASKS"), NULL, 10) == pes);
}

bool pcntr_launched_first(void)
{
    const char *rank = FIRST_SET("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID");
    return !*rank || strcmp(rank, "0") == 0;
}

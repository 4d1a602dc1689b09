#include "process/identity.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/machine.h"
#include "core/settings.h"
#include "core/system.h"
#include "process/name.h"

static void read_process(struct spool_file_header *header)
{
    char stat[1024] = "";
    file_read("/proc/self/stat", stat, sizeof stat);
    header->pid = getpid();
    header->pid_namespace = machine_pid_namespace();
    header->start_ticks = machine_start_ticks(stat);
}

static void read_parent(struct spool_file_header *header)
{
    header->parent_pid = getppid();
    header->parent_pid_namespace = header->pid_namespace;
    const char *outside = header->parent_pid ? NULL : env_get(ENV_PARENT);
    if (!outside)
        return;
    char *rest;
    header->parent_pid = (int32_t)strtol(outside, &rest, 10);
    header->parent_pid_namespace = strtoull(rest, NULL, 10);
}

static void read_standard_pipes(struct spool_file_header *header)
{
    struct stat file;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        header->standard_pipes[fd] = !fstat(fd, &file) && S_ISFIFO(file.st_mode) ? file.st_ino : 0;
}

/* The kernel gives the start in ticks of 10 ms. The CPU time used so far narrows that down. */
static int64_t estimate_start(uint64_t start_ticks)
{
    /* In this order, losing the CPU between two readings cannot put the start before the fork. */
    int64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);
    int64_t since_boot = clock_read(CLOCK_BOOTTIME);
    int64_t now = clock_now();
    int64_t latest = now - used;
    int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
    int64_t tick_end = ((int64_t)start_ticks + 1) * tick + now - since_boot;
    /* Some sandboxes report no start at all. */
    return start_ticks && tick_end < latest ? tick_end : latest;
}

/* getppid() would give 0 in a new pid namespace, and another's pid once the parent has left. */
void identity_update_after_fork(struct spool_file_header *header)
{
    header->parent_pid = header->pid;
    header->parent_pid_namespace = header->pid_namespace;
    read_process(header);
    header->start_ns = clock_now();
    /* The parent's stand for them, and a fork may be about to replace its own. */
    memset(header->standard_pipes, 0, sizeof header->standard_pipes);
}

void identity_read(struct spool_file_header *header)
{
    *header = (struct spool_file_header){.version = SPOOL_VERSION, .rank = settings_rank()};
    memcpy(header->magic, SPOOL_MAGIC, sizeof header->magic);
    read_process(header);
    read_parent(header);
    read_standard_pipes(header);
    header->boot_id = machine_boot_id();
    header->start_ns = estimate_start(header->start_ticks);
    header->epoch_offset = clock_read(CLOCK_REALTIME) - clock_now();
    gethostname(header->host, sizeof header->host - 1);
    for (char *slash; (slash = strchr(header->host, '/'));)
        *slash = '_';
    name_read(header->name, sizeof header->name);
}

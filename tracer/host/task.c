#include "host/task.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/system.h"

/* Fields of the stat file, counted from the state. */
enum {
    STAT_MAJOR_FAULTS = 9,
    STAT_BLOCKED_SIGNALS = 29,
    STAT_CPU = 36,
};

/* The syscall file: the call's number, six arguments, sp and pc. */
enum {
    CALL_FIELDS = 9,
    CALL_PAGE_FAULT = -1,
};

enum polled_file {
    POLLED_STAT,
    POLLED_STATUS,
    POLLED_SYSCALL,
    POLLED_SCHEDSTAT,
    POLLED_FILE_COUNT
};

enum {
    THREADS_KEPT_OPEN = 8
};

/* Opening one of these costs more than reading it. They are in the sampler's own table. */
static struct open_file {
    int32_t tid; /* 0: none is open */
    int fd;
} open_files[THREADS_KEPT_OPEN][POLLED_FILE_COUNT];

static int folder = -1;
static bool exact;

static bool read_task_file(int32_t tid, const char *name, char *text, size_t capacity)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", tid, name);
    return file_read(path, text, capacity) > 0;
}

static bool read_again(const struct open_file *file, char *text, size_t capacity)
{
    ssize_t size = pread(file->fd, text, capacity - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool read_polled_file(int32_t tid, enum polled_file which, char *text, size_t capacity)
{
    static const char *const names[] = {"stat", "status", "syscall", "schedstat"};
    struct open_file *file = &open_files[tid % THREADS_KEPT_OPEN][which];
    /* It fails once its thread has ended, and another may have that id by now. */
    if (file->tid == tid && read_again(file, text, capacity))
        return true;
    if (file->tid)
        close(file->fd);
    char path[32];
    snprintf(path, sizeof path, "%d/%s", tid, names[which]);
    file->fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    file->tid = file->fd >= 0 ? tid : 0;
    return file->tid && read_again(file, text, capacity);
}

bool tasks_open(void)
{
    memset(open_files, 0, sizeof open_files); /* they went with an earlier sampler's table */
    char own_status[8];
    folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    exact = access("/proc/self/syscall", F_OK) == 0;
    /* A /proc from another pid namespace knows us by other ids. */
    return folder >= 0 && read_task_file(thread_id(), "stat", own_status, sizeof own_status);
}

bool tasks_are_exact(void)
{
    return exact;
}

uint64_t tasks_census(void)
{
    struct stat status;
    return fstat(folder, &status) == 0 ? status.st_nlink : 0;
}

void tasks_list(void (*visit)(int32_t tid))
{
    static _Alignas(struct dirent64) char entries[8192];
    lseek(folder, 0, SEEK_SET);
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            int32_t tid = (int32_t)strtol(entry->d_name, NULL, 10);
            if (tid > 0)
                visit(tid);
            at += entry->d_reclen;
        }
    }
}

clockid_t task_cpu_clock(int32_t tid)
{
    /* The kernel's encoding of "the scheduler's clock for this thread". */
    return (clockid_t)(~(uint32_t)tid << 3 | 6);
}

static int64_t number_in_field(const char *text, int index)
{
    for (; text && index > 0; index--)
        text = strchr(text + 1, ' ');
    return text ? (int64_t)strtoull(text, NULL, 10) : 0;
}

bool task_read_status(int32_t tid, struct task_status *status)
{
    char text[1024];
    if (!read_polled_file(tid, POLLED_STAT, text, sizeof text))
        return false;
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (!name || !name_end || !name_end[1])
        return false;
    const char *fields = name_end + 2;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(name_end - name - 1), name + 1);
    status->state = *fields;
    status->cpu = (int)number_in_field(fields, STAT_CPU);
    status->major_faults = number_in_field(fields, STAT_MAJOR_FAULTS);
    status->blocked_signals = (uint64_t)number_in_field(fields, STAT_BLOCKED_SIGNALS);
    return status->state != 'Z' && status->state != 'X';
}

static enum thread_state state_of_transfer(int32_t tid, int fd)
{
    char path[48];
    struct stat status;
    snprintf(path, sizeof path, "%d/fd/%d", tid, fd);
    if (fstatat(folder, path, &status, 0) != 0)
        return STATE_BLOCKED;
    return S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) ? STATE_DISK : STATE_POLL;
}

static enum thread_state state_of_call(int32_t tid, long number, const uint64_t *arguments)
{
    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
        return state_of_transfer(tid, (int)arguments[0]);
#ifdef __x86_64__
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_unlink:
    case SYS_rename:
    case SYS_mkdir:
    case SYS_rmdir:
#else
    case SYS_faccessat:
#endif
    case CALL_PAGE_FAULT:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_pwrite64:
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_getdents64:
    case SYS_readahead:
    case SYS_unlinkat:
    case SYS_renameat:
    case SYS_renameat2:
    case SYS_mkdirat:
    case SYS_ftruncate:
    case SYS_fallocate:
    case SYS_copy_file_range:
    case SYS_msync:
    case SYS_fsync:
    case SYS_fdatasync:
        return STATE_DISK;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return STATE_SLEEP;
    case SYS_futex:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semtimedop:
        return STATE_LOCK;
#ifdef __x86_64__
    case SYS_vfork:
#else
    case SYS_clone: /* vfork */
#endif
    case SYS_wait4:
    case SYS_waitid:
        return STATE_CHILD;
#ifdef __x86_64__
    case SYS_poll:
#endif
    case SYS_ppoll:
        return arguments[1] ? STATE_POLL : STATE_SLEEP;
#ifdef __x86_64__
    case SYS_select:
#endif
    case SYS_pselect6:
        return (int)arguments[0] ? STATE_POLL : STATE_SLEEP;
#ifdef __x86_64__
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendto:
    case SYS_sendmsg:
        return STATE_POLL;
    case SYS_ioctl:
        return STATE_DRIVER;
    default:
        return STATE_BLOCKED;
    }
}

static void parse_call(int32_t tid, char *text, struct task_activity *activity)
{
    uint64_t fields[CALL_FIELDS] = {0};
    size_t count = 0;
    for (char *end; count < CALL_FIELDS; text = end) {
        uint64_t value = strtoull(text, &end, 0);
        if (end == text)
            break;
        fields[count++] = value;
    }
    if (count < 3) /* "running" */
        return;
    activity->state = state_of_call(tid, (long)fields[0], fields + 1);
    activity->number = (long)fields[0];
    memcpy(activity->arguments, fields + 1, sizeof activity->arguments);
    activity->sp = fields[count - 2];
    activity->pc = fields[count - 1];
}

bool task_read_activity(int32_t tid, struct task_activity *activity)
{
    *activity = (struct task_activity){STATE_RUNNING, .number = -1};
    char text[256];
    if (exact && read_polled_file(tid, POLLED_SYSCALL, text, sizeof text)) {
        parse_call(tid, text, activity);
        return true;
    }
    struct task_status status;
    if (!task_read_status(tid, &status))
        return false;
    if (status.state != 'R')
        activity->state = status.state == 'D' ? STATE_DISK : STATE_BLOCKED;
    return true;
}

struct channel task_read_channel(int32_t tid, int fd)
{
    char path[64], protocol[32] = "";
    struct stat file;
    snprintf(path, sizeof path, "/proc/self/task/%d/fd/%d", tid, fd);
    struct channel channel = stat(path, &file) == 0 ? channel_of_file(&file) : (struct channel){0};
    if (channel.kind == CHANNEL_SOCKET &&
        getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
        (text_begins(protocol, "TCP") || text_begins(protocol, "UDP")))
        channel.kind = CHANNEL_NETWORK;
    return channel;
}

size_t task_list_epoll(int32_t tid, int epoll, int *fds, size_t capacity)
{
    char name[32], text[2048];
    size_t count = 0;
    snprintf(name, sizeof name, "fdinfo/%d", epoll);
    if (!read_task_file(tid, name, text, sizeof text))
        return 0;
    for (char *line = text; (line = strstr(line, "tfd:")); count++) {
        if (count == capacity)
            return 0;
        fds[count] = (int)strtol(line + strlen("tfd:"), &line, 10);
    }
    return count;
}

/* A name holds 15 characters. What follows a title's first word may be arguments. */
void task_complete_title(char *name, size_t capacity)
{
    char title[64];
    if (file_read("/proc/self/cmdline", title, sizeof title) <= 0)
        return;
    title[strcspn(title, " \t\n/=@")] = '\0';
    if (text_begins(title, name))
        snprintf(name, capacity, "%s", title);
}

int64_t task_count_waits(int32_t tid)
{
    static const char label[] = "\nvoluntary_ctxt_switches:";
    static char text[8192];
    const char *line =
        read_polled_file(tid, POLLED_STATUS, text, sizeof text) ? strstr(text, label) : NULL;
    return line ? strtoll(line + strlen(label), NULL, 10) : 0;
}

int64_t task_queued_ns(int32_t tid)
{
    char text[96];
    return read_polled_file(tid, POLLED_SCHEDSTAT, text, sizeof text) ? number_in_field(text, 1)
                                                                      : 0;
}

void task_read_usage(struct spool_usage *usage)
{
    char text[512];
    usage->queued_ns = task_queued_ns(usage->tid) ?: usage->queued_ns;
    if (read_task_file(usage->tid, "io", text, sizeof text))
        usage->read_bytes = number_in_field(strstr(text, "read_bytes:"), 1);
}

/* What the kernel says about this process's threads. It opens files, so: the sampler's only. */
#ifndef COLDSPOT_HOST_TASK_H
#define COLDSPOT_HOST_TASK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "host/channel.h"
#include "schema/spool.h"
#include "schema/vocabulary.h"

struct task_status {
    char name[16];
    char state; /* R, S, D and so on */
    int cpu;    /* that it runs on, waits for, or last ran on */
    int64_t major_faults;
    uint64_t blocked_signals; /* bit 0 is signal 1 */
};

struct task_activity {
    enum thread_state state; /* running, also if it waits for a CPU */
    uintptr_t pc, sp;        /* where it is blocked; 0 if unknown */
    long number;             /* of the blocking call, or -1 */
    uint64_t arguments[3];
};

/* Prepares the calling thread for the other functions. Returns false without /proc. */
bool tasks_open(void);

/* Whether the kernel shows blocking calls and exact CPU times. gVisor does neither. */
bool tasks_are_exact(void);

/* A number that changes when the count of threads does. */
uint64_t tasks_census(void);
void tasks_list(void (*visit)(int32_t tid));

clockid_t task_cpu_clock(int32_t tid);

/* The first two return false if the thread has ended. */
bool task_read_status(int32_t tid, struct task_status *status);
bool task_read_activity(int32_t tid, struct task_activity *activity);

/* What one of the thread's descriptors is. */
struct channel task_read_channel(int32_t tid, int fd);

/* The descriptors that an epoll instance watches. Returns 0 if they are more than `capacity`. */
size_t task_list_epoll(int32_t tid, int epoll, int *fds, size_t capacity);

/* Where the main thread's `name` is the start of a longer title, puts that in its place. */
void task_complete_title(char *name, size_t capacity);

/* How often the thread has given up the CPU to wait. */
int64_t task_count_waits(int32_t tid);

/* How long it has waited for a CPU, without a wait that still lasts. 0 if that is not counted. */
int64_t task_queued_ns(int32_t tid);

/* Fills in queued_ns and read_bytes, where the kernel counts them. */
void task_read_usage(struct spool_usage *usage);

#endif

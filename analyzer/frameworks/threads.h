/* The thread pools of OpenMP and the BLAS libraries. */
#ifndef COLDSPOT_FRAMEWORKS_THREADS_H
#define COLDSPOT_FRAMEWORKS_THREADS_H

#include "timeline/timeline.h"

bool thread_is_pooled(const struct thread *thread);

/* Whether a library started it, and it runs neither Python nor CUDA. */
bool thread_is_native_helper(const struct thread *thread);
bool pooled_thread_worked(const struct thread *thread);

/* How many CPUs its affinity and its cgroup let it use; 0 if unknown. */
int64_t process_cpus(const struct process *process);

struct crowding {
    int64_t threads;   /* of the pools that worked, in all processes that lived beside this one */
    int64_t processes; /* that have such pools */
    int64_t cpus;      /* that this one may use; 0 if unknown */
    bool by_quota;
};

struct crowding crowding_of(const struct timeline *timeline, const struct process *process);

#endif

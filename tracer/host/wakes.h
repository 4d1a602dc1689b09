/*
 * When threads do what may end another's wait: write to a pipe or socket, or release a lock that is
 * waited for. That takes too short a time to be sampled, so libc's calls are wrapped. A wrapper
 * notes the time and the channel, never the data, and takes no lock.
 */
#ifndef COLDSPOT_HOST_WAKES_H
#define COLDSPOT_HOST_WAKES_H

#include <stdbool.h>
#include <stdint.h>

/* Until this is set, the wrappers only pass their calls on. */
void wakes_watch(bool is_on);

/* Records the wakes since the last call: the latest of each thread and channel. The sampler's. */
void wakes_record(void);

/* A running total of the time that the thread spends in quick rounds of sched_yield. */
int64_t wakes_spun_ns(int32_t tid);

/* In a forked child. */
void wakes_reset(void);

#endif

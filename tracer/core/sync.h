/* Locks and wake-ups that a process ending inside a signal handler can reason about. */
#ifndef COLDSPOT_CORE_SYNC_H
#define COLDSPOT_CORE_SYNC_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

void lock_acquire(pthread_mutex_t *lock);
void lock_release(pthread_mutex_t *lock);

/* True in a signal handler that interrupted its thread between the two calls above. */
bool lock_is_held_by_caller(void);

/* Frees a lock that a forked child inherited from a thread it does not have. */
void lock_reset(pthread_mutex_t *lock);

/* A counter that threads can wait on. Safe in a signal handler; keeps errno. */
struct bell {
    atomic_uint rings;
};

static inline unsigned bell_count(struct bell *bell)
{
    return atomic_load(&bell->rings);
}

void bell_ring(struct bell *bell);

/* Waits until the count differs from `seen`. Returns false if the deadline came first. */
bool bell_wait(struct bell *bell, unsigned seen, int64_t deadline_ns);

#endif

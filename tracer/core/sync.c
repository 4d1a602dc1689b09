#include "core/sync.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/system.h"

static THREAD_LOCAL volatile int locks_held;

void lock_acquire(pthread_mutex_t *lock)
{
    locks_held++;
    pthread_mutex_lock(lock);
}

void lock_release(pthread_mutex_t *lock)
{
    pthread_mutex_unlock(lock);
    locks_held--;
}

bool lock_is_held_by_caller(void)
{
    return locks_held > 0;
}

void lock_reset(pthread_mutex_t *lock)
{
    pthread_mutex_init(lock, NULL);
}

void bell_ring(struct bell *bell)
{
    int saved_errno = errno;
    atomic_fetch_add(&bell->rings, 1);
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    errno = saved_errno;
}

bool bell_wait(struct bell *bell, unsigned seen, int64_t deadline_ns)
{
    int saved_errno = errno;
    for (int64_t left; bell_count(bell) == seen && (left = deadline_ns - clock_now()) > 0;) {
        struct timespec timeout = {left / SECOND, left % SECOND};
        syscall(SYS_futex, &bell->rings, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
    }
    errno = saved_errno;
    return bell_count(bell) != seen;
}

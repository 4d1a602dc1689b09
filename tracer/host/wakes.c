#include "host/wakes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/record.h"
#include "core/system.h"
#include "host/channel.h"
#include "host/semaphores.h"
#include "host/sockets.h"

/* A write this soon after one to the same descriptor is not noted. */
#define REPEAT_NS (100 * MICROSECOND)
/* Of the time between two yields, any more than this is computing or waiting for a CPU. */
#define SPIN_ROUND_NS (25 * MICROSECOND)

enum {
    RING_SIZE = 1024,
    SPIN_COUNTERS = 1024,
    MOST_PER_POLL = 16,
};

static struct wake {
    _Atomic uint64_t ticket; /* its place in the ring plus one, once it is whole */
    _Atomic int64_t time_ns, id;
    _Atomic int32_t tid, kind;
} ring[RING_SIZE];
static _Atomic uint64_t noted;
static uint64_t recorded;
static struct spin {
    _Atomic int64_t yielded_ns, spun_ns;
} spins[SPIN_COUNTERS];
static atomic_bool watching;

// clang-format off
#define WRAPPED(X)                                             \
    X(write) X(writev) X(send) X(sendto) X(sendmsg)            \
    X(connect) X(listen) X(accept) X(accept4) X(socketpair)    \
    X(flock) X(sem_open) X(sem_post) X(pthread_create) X(sched_yield)
// clang-format on
#define DECLARE_NEXT(name) static __typeof__(name) *next_##name;
#define BIND_NEXT(name) next_##name = (__typeof__(next_##name))dlsym(RTLD_NEXT, #name);
WRAPPED(DECLARE_NEXT)

/* Also on demand, because another library's constructor may run before ours. */
__attribute__((constructor)) static void bind_next(void)
{
    if (next_sched_yield)
        return;
    WRAPPED(BIND_NEXT)
}

/* Not thread_id(): a vfork child would leave its own id in its parent's cache. */
static int32_t calling_thread(void)
{
    return (int32_t)syscall(SYS_gettid);
}

static void note(struct channel channel, int64_t now)
{
    uint64_t place = noted++;
    struct wake *wake = &ring[place % RING_SIZE];
    wake->ticket = 0;
    wake->time_ns = now;
    wake->id = channel.id;
    wake->kind = (int32_t)channel.kind;
    wake->tid = calling_thread();
    wake->ticket = place + 1;
}

static void note_write(int fd)
{
    static THREAD_LOCAL int last_fd;
    static THREAD_LOCAL int64_t last_ns;
    bind_next();
    if (!watching)
        return;
    int64_t now = clock_now();
    if (fd == last_fd && now - last_ns < REPEAT_NS)
        return;
    last_fd = fd;
    last_ns = now;
    int saved_errno = errno;
    struct stat file;
    struct channel channel = fstat(fd, &file) == 0 ? channel_of_file(&file) : (struct channel){0};
    if (channel.kind == CHANNEL_SOCKET)
        channel = socket_channel(fd, channel.id);
    if (channel.kind)
        note(channel, now);
    errno = saved_errno;
}

EXPORT ssize_t write(int fd, const void *bytes, size_t size)
{
    note_write(fd);
    return next_write(fd, bytes, size);
}

EXPORT ssize_t writev(int fd, const struct iovec *pieces, int count)
{
    note_write(fd);
    return next_writev(fd, pieces, count);
}

EXPORT ssize_t send(int fd, const void *bytes, size_t size, int flags)
{
    note_write(fd);
    return next_send(fd, bytes, size, flags);
}

EXPORT ssize_t sendto(int fd, const void *bytes, size_t size, int flags,
                      __CONST_SOCKADDR_ARG address, socklen_t address_size)
{
    note_write(fd);
    return next_sendto(fd, bytes, size, flags, address, address_size);
}

EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    note_write(fd);
    return next_sendmsg(fd, message, flags);
}

static void note_port(enum channel_kind kind, const struct sockaddr_in *address, int64_t now)
{
    if (socket_has_port(address))
        note((struct channel){kind, ntohs(address->sin_port)}, now);
}

/* A socket that is only read from would otherwise never show its ports. */
static int note_open(int fd)
{
    int saved_errno = errno;
    struct stat file;
    if (watching && fd >= 0 && fstat(fd, &file) == 0)
        note((struct channel){CHANNEL_OPEN, socket_channel(fd, (int64_t)file.st_ino).id},
             clock_now());
    errno = saved_errno;
    return fd;
}

EXPORT int accept(int fd, __SOCKADDR_ARG address, socklen_t *address_size)
{
    bind_next();
    return note_open(next_accept(fd, address, address_size));
}

EXPORT int accept4(int fd, __SOCKADDR_ARG address, socklen_t *address_size, int flags)
{
    bind_next();
    return note_open(next_accept4(fd, address, address_size, flags));
}

EXPORT int socketpair(int domain, int type, int protocol, int fds[2])
{
    struct stat ends[2];
    bind_next();
    int result = next_socketpair(domain, type, protocol, fds);
    if (watching && result == 0 && fstat(fds[0], &ends[0]) == 0 && fstat(fds[1], &ends[1]) == 0)
        for (int i = 0; i < 2; i++)
            note((struct channel){CHANNEL_OPEN, socket_pair_end(ends[i].st_ino, ends[!i].st_ino)},
                 clock_now());
    return result;
}

EXPORT int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t address_size)
{
    note_write(fd);
    int64_t now = clock_now();
    int result = next_connect(fd, address, address_size);
    /* After any other error, the address may be unreadable. */
    if (watching && (result == 0 || errno == ECONNREFUSED || errno == EINPROGRESS))
        note_port(CHANNEL_CONNECT, address.__sockaddr_in__, now);
    if (result == 0 || errno == EINPROGRESS)
        note_open(fd);
    return result;
}

EXPORT int listen(int fd, int backlog)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    struct stat file;
    bind_next();
    int64_t now = clock_now();
    int result = next_listen(fd, backlog);
    if (!watching || result != 0)
        return result;
    if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        note_port(CHANNEL_LISTEN, &address, now);
    if (fstat(fd, &file) == 0)
        note((struct channel){CHANNEL_OPEN, socket_listener(fd, (int64_t)file.st_ino)}, now);
    return 0;
}

static void note_file_lock(enum channel_kind kind, int fd)
{
    int saved_errno = errno;
    struct stat file;
    if (watching && fstat(fd, &file) == 0)
        note((struct channel){kind, (int64_t)file.st_ino}, clock_now());
    errno = saved_errno;
}

EXPORT int flock(int fd, int operation)
{
    bool releases = operation & LOCK_UN;
    bind_next();
    note_file_lock(releases ? CHANNEL_UNLOCK : CHANNEL_FLOCK, fd);
    int result = next_flock(fd, operation);
    if (result == 0 && !releases)
        note_file_lock(CHANNEL_LOCKED, fd);
    return result;
}

EXPORT sem_t *sem_open(const char *name, int flags, ...)
{
    unsigned mode = 0, value = 0;
    if (flags & O_CREAT) {
        va_list rest;
        va_start(rest, flags);
        mode = va_arg(rest, unsigned);
        value = va_arg(rest, unsigned);
        va_end(rest);
    }
    bind_next();
    sem_t *semaphore = next_sem_open(name, flags, mode, value);
    if (semaphore != SEM_FAILED)
        semaphore_note_name((uintptr_t)semaphore, name);
    return semaphore;
}

/* Python's locks are semaphores. glibc's begin with their value, waiters and whether shared. */
EXPORT int sem_post(sem_t *semaphore)
{
    bind_next();
    const _Atomic int32_t *words = (const _Atomic int32_t *)semaphore;
    if (watching && words[1])
        note(words[2] ? semaphore_at((uintptr_t)semaphore)
                      : (struct channel){CHANNEL_LOCK, (int64_t)(uintptr_t)semaphore},
             clock_now());
    return next_sem_post(semaphore);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    bind_next();
    if (watching)
        note((struct channel){CHANNEL_START}, clock_now());
    return next_pthread_create(thread, attributes, run, argument);
}

EXPORT int sched_yield(void)
{
    bind_next();
    if (watching) {
        struct spin *spin = &spins[calling_thread() % SPIN_COUNTERS];
        int64_t now = clock_now(), round_ns = now - atomic_exchange(&spin->yielded_ns, now);
        spin->spun_ns += at_most(round_ns, SPIN_ROUND_NS);
    }
    return next_sched_yield();
}

int64_t wakes_spun_ns(int32_t tid)
{
    return spins[tid % SPIN_COUNTERS].spun_ns;
}

void wakes_watch(bool is_on)
{
    watching = is_on;
}

void wakes_record(void)
{
    struct {
        int32_t tid;
        struct channel channel;
    } seen[MOST_PER_POLL];
    size_t count = 0;
    uint64_t end = noted;
    /* One that is still being written waits for the next poll. */
    if (end > recorded && ring[(end - 1) % RING_SIZE].ticket != end)
        end--;
    for (uint64_t ticket = end; ticket > recorded && end - ticket < RING_SIZE; ticket--) {
        const struct wake *wake = &ring[(ticket - 1) % RING_SIZE];
        bool is_whole = wake->ticket == ticket;
        struct channel channel = {(enum channel_kind)wake->kind, wake->id};
        int64_t time_ns = wake->time_ns;
        int32_t tid = wake->tid;
        size_t i = 0;
        while (i < count && !(seen[i].tid == tid && channel_equals(seen[i].channel, channel)))
            i++;
        if (i < count || !is_whole || wake->ticket != ticket)
            continue;
        /* A socket opens only once, so no later record would make up for it. */
        if (channel.kind != CHANNEL_OPEN) {
            if (count == MOST_PER_POLL)
                continue;
            seen[count].tid = tid;
            seen[count++].channel = channel;
        }
        record_span(
            &(struct span){SPAN_WAKE, tid, time_ns, time_ns, channel.id, channel_name(channel)});
    }
    recorded = end;
}

void wakes_reset(void)
{
    watching = false;
    recorded = noted;
}

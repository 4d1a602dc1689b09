#include "host/awaited.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "core/peek.h"
#include "core/record.h"
#include "core/system.h"
#include "host/semaphores.h"
#include "host/wakes.h"

/* On a crowded CPU each yield is a switch of threads, and the next round finds cold caches. */
#define CROWDED_ROUND_NS (500 * MICROSECOND)
#define LONGEST_CHECK_NS (1 * MILLISECOND)
#define LONGEST_NAP_NS (2 * SECOND)

enum {
    PYTHON_THREADS = 1021,
    GIL_BYTES = 208, /* with its two conditions and their mutexes */
    LONGEST_SWITCH_INTERVAL_US = 100000000,
    FIRST_JOINABLE_TID = 3, /* smaller values are the states of a lock */
};

/* How CPython's _gil_runtime_state begins, in every version. */
struct gil {
    uint64_t interval_us;
    uintptr_t holder;
    uint32_t locked;
};

static struct python_thread {
    uintptr_t state;
    int32_t tid;
} python_threads[PYTHON_THREADS];
static uintptr_t gil_address;

static int32_t holder_of_gil_at(uintptr_t address)
{
    struct gil gil = {0};
    peek(address, &gil, sizeof gil);
    const struct python_thread *holder = &python_threads[gil.holder % PYTHON_THREADS];
    bool is_gil = gil.interval_us - 1 < LONGEST_SWITCH_INTERVAL_US && gil.locked <= 1;
    return is_gil && holder->state == gil.holder ? holder->tid : 0;
}

/* The GIL is found by its first waiter, whose futex lies at one of two places, as glibc has it. */
static bool is_in_gil(uintptr_t futex)
{
    for (uintptr_t offset = 64; !gil_address && offset <= 72; offset += 8)
        if (holder_of_gil_at(futex - futex % 8 - offset))
            gil_address = futex - futex % 8 - offset;
    return gil_address && futex - gil_address < GIL_BYTES;
}

static void add(struct awaited *awaited, struct channel channel)
{
    for (size_t i = 0; i < awaited->count; i++)
        if (channel_equals(awaited->channels[i], channel))
            return;
    if (channel.kind && awaited->count < MOST_AWAITED)
        awaited->channels[awaited->count++] = channel;
}

static struct channel channel_of_futex(const uint64_t *arguments)
{
    struct timespec unused;
    int32_t value = (int32_t)arguments[2];
    if (arguments[1] & FUTEX_PRIVATE_FLAG)
        return (struct channel){CHANNEL_LOCK, (int64_t)arguments[0]};
    /* pthread_join waits for a word that holds the thread's id. */
    if (value >= FIRST_JOINABLE_TID && clock_gettime(task_cpu_clock(value), &unused) == 0)
        return (struct channel){CHANNEL_THREAD, value};
    return semaphore_at(arguments[0]);
}

/* Only those to read from: a wait to write has no waker. */
static size_t list_selected(const struct task_activity *call, int *fds, size_t capacity)
{
    fd_set set = {0};
    int end = (int)call->arguments[0];
    size_t count = 0;
    if (end <= 0 || end > FD_SETSIZE || !peek(call->arguments[1], &set, ((size_t)end + 7) / 8))
        return 0;
    for (int fd = 0; fd < end; fd++) {
        if (!FD_ISSET(fd, &set))
            continue;
        if (count == capacity)
            return 0;
        fds[count++] = fd;
    }
    return count;
}

/* Returns how many descriptors a blocking call waits on, or 0 if that is more than `capacity`. */
static size_t list_descriptors(int32_t tid, const struct task_activity *call, int *fds,
                               size_t capacity)
{
    struct pollfd polled[MOST_AWAITED];
    size_t count = (uint32_t)call->arguments[1];
    switch (call->number) {
#ifdef __x86_64__
    case SYS_poll:
#endif
    case SYS_ppoll:
        if (count > capacity || !peek(call->arguments[0], polled, count * sizeof *polled))
            return 0;
        for (size_t i = 0; i < count; i++)
            fds[i] = polled[i].fd;
        return count;
#ifdef __x86_64__
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return task_list_epoll(tid, (int)call->arguments[0], fds, capacity);
#ifdef __x86_64__
    case SYS_select:
#endif
    case SYS_pselect6:
        return list_selected(call, fds, capacity);
    default:
        fds[0] = (int)call->arguments[0];
        return 1;
    }
}

static void examine(struct awaited *found, int32_t tid, const struct task_activity *call)
{
    int fds[MOST_AWAITED];
    if (call->number == SYS_futex) {
        add(found, channel_of_futex(call->arguments));
    } else if (call->state == STATE_CHILD) {
        int32_t pid = call->number == SYS_wait4 ? (int32_t)call->arguments[0] : 0;
        if (call->number == SYS_waitid && call->arguments[0] == P_PID)
            pid = (int32_t)call->arguments[1];
        add(found, (struct channel){CHANNEL_CHILD, pid > 0 ? pid : 0});
    } else if (call->state == STATE_POLL) {
        for (size_t i = list_descriptors(tid, call, fds, MOST_AWAITED); i-- > 0;)
            add(found, task_read_channel(tid, fds[i]));
    }
}

static bool is_spinning(struct awaited *awaited, const struct awaited_poll *poll)
{
    int64_t before_ns = awaited->spun_ns;
    awaited->spun_ns = wakes_spun_ns(poll->tid);
    if (poll->activity->state != STATE_RUNNING)
        return false;
    int64_t spun_ns = awaited->spun_ns - before_ns;
    /* Without a CPU it cannot yield either. */
    if (poll->ran_ns < CROWDED_ROUND_NS)
        return spun_ns || (awaited->count && awaited->channels->kind == CHANNEL_SPIN);
    return 2 * spun_ns >= poll->ran_ns;
}

/* Returns how long the last sleep took, if the thread only woke to look at something. */
static int64_t note_sleep(struct awaited *awaited, const struct awaited_poll *poll)
{
    int64_t nap_ns = awaited->slept_ns ? poll->moved_ns - awaited->slept_ns : 0;
    bool is_asleep = poll->activity->state == STATE_SLEEP;
    int64_t ran_ns = awaited->checked_ns + poll->ran_ns;
    /* Between two naps it may wait for a CPU over several polls. */
    bool is_checking = poll->activity->state == STATE_RUNNING && ran_ns < LONGEST_CHECK_NS;
    awaited->checked_ns = is_checking ? ran_ns : 0;
    if (!is_checking && (poll->has_moved || !awaited->slept_ns))
        awaited->slept_ns = is_asleep ? poll->moved_ns : 0;
    if (!is_asleep || !poll->has_moved || nap_ns > LONGEST_NAP_NS || ran_ns * 4 > nap_ns)
        return 0;
    /* Naps of about one length make one span. */
    const struct channel *known = awaited->count ? awaited->channels : NULL;
    return known && known->kind == CHANNEL_RETRY && nap_ns < 2 * known->id ? known->id : nap_ns;
}

void awaited_flush(struct awaited *awaited, int32_t tid, int64_t now)
{
    for (size_t i = 0; i < awaited->count && now > awaited->since_ns; i++)
        record_span(&(struct span){SPAN_WAIT, tid, awaited->since_ns, now, awaited->channels[i].id,
                                   channel_name(awaited->channels[i])});
    if (now > awaited->since_ns)
        awaited->since_ns = now;
}

static bool are_alike(const struct awaited *a, const struct awaited *b)
{
    size_t i = 0;
    while (i < a->count && channel_equals(a->channels[i], b->channels[i]))
        i++;
    return a->count == b->count && i == a->count;
}

/* Brief waits on locks are too many to look into, so one must first last for a poll. */
void awaited_update(struct awaited *awaited, const struct awaited_poll *poll)
{
    const struct task_activity *call = poll->activity;
    struct awaited found = {0};
    if (poll->python_state)
        python_threads[poll->python_state % PYTHON_THREADS] =
            (struct python_thread){poll->python_state, poll->tid};
    bool was_examined = awaited->is_examined;
    awaited->is_examined = !poll->has_moved || call->state == STATE_POLL;
    int64_t nap_ns = note_sleep(awaited, poll);
    if (is_spinning(awaited, poll))
        add(&found, (struct channel){CHANNEL_SPIN, 0});
    else if (nap_ns)
        add(&found, (struct channel){CHANNEL_RETRY, nap_ns});
    else if (call->number == SYS_futex && poll->python_state && (poll->has_moved || gil_address) &&
             is_in_gil(call->arguments[0]))
        add(&found, (struct channel){CHANNEL_GIL, holder_of_gil_at(gil_address)});
    else if (!poll->has_moved && (was_examined || call->state == STATE_SLEEP))
        return;
    else if (!poll->has_moved || call->state == STATE_POLL)
        examine(&found, poll->tid, call);
    if (are_alike(awaited, &found) && found.count)
        return;
    if (poll->has_moved || awaited->count)
        awaited_flush(awaited, poll->tid, poll->moved_ns);
    memcpy(awaited->channels, found.channels, sizeof found.channels);
    awaited->count = found.count;
}

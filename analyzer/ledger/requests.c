#include "ledger/requests.h"

#include "timeline/lookup.h"
#include "timeline/sockets.h"

/* Preparing a request, or handling its refusal, may take this long. */
#define AROUND_AN_ATTEMPT (50 * MILLISECONDS)

/* A thread's wait for a file's lock, as far as one pause shows it. */
struct lock_wait {
    const struct channel_use *request; /* NULL: the pause is no such wait */
    int64_t until_ns;
};

/*
 * A pause's edges are sampled and may be far off, so what counts is whether the lock had been
 * asked for, and not yet granted, in its middle.
 */
static struct lock_wait find_lock_wait(const struct thread *waiter, const struct pause *pause)
{
    int64_t middle_ns = pause->start_ns + DURATION(pause) / 2;
    struct interval before = {pause->start_ns - AROUND_AN_ATTEMPT, middle_ns};
    struct interval after = {middle_ns, pause->end_ns + AROUND_AN_ATTEMPT};
    struct lock_wait wait = {NULL, pause->end_ns};
    bool asks_again = false;

    vec_for_starting (wake, &waiter->wakes, &before)
        if (wake->kind == CHANNEL_FLOCK || wake->kind == CHANNEL_LOCKED)
            wait.request = wake->kind == CHANNEL_FLOCK ? wake : NULL;
    if (!wait.request)
        return wait;
    vec_for_starting (wake, &waiter->wakes, &after) {
        if (wake->id != wait.request->id)
            continue;
        asks_again |= wake->kind == CHANNEL_FLOCK;
        if (wake->kind == CHANNEL_LOCKED) {
            wait.until_ns = wake->start_ns;
            if (!asks_again) /* the request itself blocked */
                return wait;
            break;
        }
    }
    bool is_still_blocked = pause->state == STATE_LOCK && !pause->channel_count;
    return (asks_again ? nap_of(pause) > 0 : is_still_blocked) ? wait : (struct lock_wait){0};
}

/* Closing the file releases its lock too, and leaves no record. */
static const struct wake *release_of(const struct wakers *wakers, const struct wake *grant)
{
    for (const struct wake *next = grant + 1; next <= vec_last(&wakers->locks); next++)
        if (next->channel->id == grant->channel->id)
            return next->channel->kind == CHANNEL_UNLOCK ? next : NULL;
    return NULL;
}

struct waker requests_find_lock_holder(const struct wakers *wakers, const struct thread *waiter,
                                       const struct pause *pause)
{
    struct lock_wait wait = find_lock_wait(waiter, pause);

    if (!wait.request)
        return (struct waker){0};
    for (size_t i = vec_first_from(&wakers->locks, wait.until_ns); i-- > 0;) {
        const struct wake *last = &wakers->locks.items[i];
        if (last->channel->id != wait.request->id || last->thread == waiter)
            continue;
        const struct wake *release =
            last->channel->kind == CHANNEL_UNLOCK ? last : release_of(wakers, last);
        int64_t held_until_ns = release ? release->time_ns : last->thread->process->end_ns;
        if (held_until_ns < pause->start_ns) /* so the holder was not traced */
            break;
        return release ? (struct waker){release->time_ns, release->thread}
                       : (struct waker){wait.until_ns, last->thread, true};
    }
    return (struct waker){0};
}

/* The thread's first wake on that channel in the window, or NULL. */
static const struct channel_use *first_wake_on(const struct thread *thread,
                                               const struct channel_use *channel,
                                               struct interval window)
{
    vec_for_starting (wake, &thread->wakes, &window)
        if (wake->kind == channel->kind && wake->id == channel->id)
            return wake;
    return NULL;
}

/* The next to listen on the port, unless one that still runs did so already. */
static const struct wake *next_listener(const struct wakers *wakers,
                                        const struct channel_use *attempt)
{
    vec_for_each (listen, &wakers->listens) {
        if (listen->channel->id != attempt->id)
            continue;
        if (listen->time_ns > attempt->start_ns)
            return listen;
        if (listen->thread->process->end_ns > attempt->start_ns)
            break;
    }
    return NULL;
}

struct waker requests_find_listener(const struct wakers *wakers, const struct thread *waiter,
                                    const struct pause *pause)
{
    /* A pause's edges are sampled, so an attempt may seem to lie inside it. */
    int64_t slack_ns = min64(AROUND_AN_ATTEMPT, DURATION(pause) / 2);
    struct interval before = {pause->start_ns - AROUND_AN_ATTEMPT, pause->start_ns + slack_ns};
    struct interval after = {pause->end_ns - slack_ns, pause->end_ns + AROUND_AN_ATTEMPT};

    vec_for_starting (attempt, &waiter->wakes, &before) {
        if (attempt->kind != CHANNEL_CONNECT || !first_wake_on(waiter, attempt, after))
            continue;
        const struct wake *listen = next_listener(wakers, attempt);
        if (listen && listen->thread != waiter &&
            first_wake_on(waiter, attempt, (struct interval){listen->time_ns, TIMELINE_LIMIT}))
            return (struct waker){listen->time_ns, listen->thread, .is_unnoticed = true};
    }
    return (struct waker){0};
}

struct waker requests_find_preparer(const struct wakers *wakers, const struct thread *waiter,
                                    const struct pause *pause)
{
    struct waker busiest = {pause->end_ns, NULL, true};
    int64_t most_ns = DURATION(pause) / 2;
    bool listens = false;

    vec_for_each (listen, &wakers->listens)
        listens |= listen->thread == waiter && listen->time_ns < pause->end_ns;
    if (!listens || pause->state != STATE_POLL)
        return busiest;

    AUTO_FREE struct thread_list alive = process_threads_in(waiter->process, INTERVAL_OF(pause));
    vec_for_each (thread, &alive) {
        int64_t ns = thread_working_ns(*thread, INTERVAL_OF(pause));
        if ((*thread)->python.count && ns > most_ns) {
            most_ns = ns;
            busiest.thread = *thread;
        }
    }
    return busiest;
}

/* One write waits anew each time the reader takes a part, so it may have begun long before. */
static bool fills_pipe(const struct thread *waiter, const struct pause *pause)
{
    struct interval since = {pause->start_ns - WAKE_BEFORE_END, pause->end_ns};
    size_t earlier = vec_first_from(&waiter->wakes, pause->start_ns);

    if (earlier)
        since.start_ns = min64(since.start_ns, waiter->wakes.items[earlier - 1].start_ns);
    return pause->channel_count == 1 && pause_is_on(pause, CHANNEL_PIPE) &&
           first_wake_on(waiter, pause->channels, since);
}

/* Children inherit a pipe, so of those who have that end, the first that still runs counts. A
 * process that was killed seems to end early. */
static const struct thread *holder_of(const struct wakers *wakers, enum channel_kind end,
                                      const struct channel_use *pipe, const struct pause *pause)
{
    const struct thread *holder = NULL;

    vec_for_each (each, &wakers->pipe_ends)
        if (each->channel->kind == end && each->channel->id == pipe->id &&
            each->time_ns < pause->end_ns &&
            (!holder || holder->process->end_ns < pause->end_ns - WAKE_BEFORE_END))
            holder = each->thread;
    return holder;
}

static bool is_own_output(const struct wakers *wakers, const struct thread *thread,
                          const struct channel_use *pipe)
{
    vec_for_each (each, &wakers->pipe_ends)
        if (each->channel->kind == CHANNEL_OUTPUT && each->channel->id == pipe->id &&
            (each->thread->process == thread->process ||
             process_descends_from(thread->process, each->thread->process)))
            return true;
    return false;
}

/* What C's stdio writes leaves no record, but nobody reads from their own standard output. */
static bool awaits_own_output(const struct wakers *wakers, const struct thread *waiter,
                              const struct pause *pause)
{
    return pause->channel_count == 1 && pause_is_on(pause, CHANNEL_PIPE) &&
           is_own_output(wakers, waiter, pause->channels);
}

/* An event loop wakes itself through a pair of sockets. */
static bool is_to_itself(const struct channel_use *sent, const struct pause *pause)
{
    for (size_t i = 0; i < pause->channel_count; i++)
        if (pause->channels[i].kind == CHANNEL_SOCKET && socket_reaches(sent, &pause->channels[i]))
            return true;
    return false;
}

/* The driver writes only to its own threads. Its start is recorded a moment late. */
static bool is_in_driver(const struct thread *thread, int64_t time_ns)
{
    return intervals_contain(&thread->in_calls, time_ns) ||
           thread_span_at(thread, SPAN_DRIVER_INIT, time_ns) ||
           thread_span_at(thread, SPAN_DRIVER_INIT, time_ns + LONGEST_CHECK) ||
           thread_span_at(thread, SPAN_CONTEXT_INIT, time_ns);
}

static bool may_be_request(const struct wakers *wakers, const struct thread *waiter,
                           const struct pause *pause, const struct channel_use *wake)
{
    return wake->kind == CHANNEL_NETWORK || wake->kind == CHANNEL_EVENT ||
           (wake->kind == CHANNEL_SOCKET && !is_to_itself(wake, pause)) ||
           (wake->kind == CHANNEL_PIPE && !is_own_output(wakers, waiter, wake));
}

int64_t requests_last_sent_ns(const struct wakers *wakers, const struct thread *waiter,
                              const struct pause *pause, int64_t since_ns)
{
    for (size_t i = vec_first_from(&waiter->wakes, pause->start_ns + WAKE_BEFORE_END); i-- > 0;) {
        const struct channel_use *wake = &waiter->wakes.items[i];
        if (wake->start_ns <= since_ns)
            break;
        if (may_be_request(wakers, waiter, pause, wake) && !is_in_driver(waiter, wake->start_ns))
            return wake->start_ns;
    }
    return since_ns;
}

/* Whether it was waiting for something else as the pipe was read from. */
static bool waits_elsewhere(const struct thread *thread, const struct pause *pause)
{
    struct interval reading = {pause->end_ns - RESOLUTION, pause->end_ns};

    vec_for_overlapping (wait, &thread->waits, &reading)
        if (wait->id != pause->channels->id)
            return true;
    return false;
}

/* Of the children started just as the waiter wrote to the pipe, the newest that was free to read.
 */
static const struct thread *child_to_read(const struct wakers *wakers, const struct thread *waiter,
                                          const struct pause *pause)
{
    const struct thread *best = NULL;

    vec_for_each (child, &wakers->timeline->processes) {
        const struct thread *first = process_thread(child, child->pid);
        struct interval start = {child->start_ns - AROUND_AN_ATTEMPT,
                                 min64(child->start_ns + AROUND_AN_ATTEMPT, pause->end_ns)};
        if (!first || child->end_ns < pause->end_ns - WAKE_BEFORE_END ||
            !process_descends_from(child, waiter->process) ||
            !first_wake_on(waiter, pause->channels, start))
            continue;
        if (!best || (COMPARE(waits_elsewhere(best, pause), waits_elsewhere(first, pause))
                          ?: COMPARE(child->start_ns, best->process->start_ns)) > 0)
            best = first;
    }
    return best;
}

struct waker requests_find_reader(const struct wakers *wakers, const struct thread *waiter,
                                  const struct pause *pause)
{
    bool is_output = awaits_own_output(wakers, waiter, pause);

    if (!is_output && !fills_pipe(waiter, pause))
        return (struct waker){0};

    const struct thread *reader = holder_of(wakers, CHANNEL_INPUT, pause->channels, pause);
    if (reader || is_output)
        return (struct waker){pause->end_ns, reader};
    return (struct waker){pause->end_ns, child_to_read(wakers, waiter, pause), true};
}

struct waker requests_find_writer(const struct wakers *wakers, const struct thread *waiter,
                                  const struct pause *pause)
{
    const struct thread *writer = NULL;

    if (fills_pipe(waiter, pause) || awaits_own_output(wakers, waiter, pause))
        return (struct waker){0};
    for (size_t i = 0; i < pause->channel_count; i++) {
        const struct channel_use *pipe = &pause->channels[i];
        const struct thread *holder =
            pipe->kind == CHANNEL_PIPE ? holder_of(wakers, CHANNEL_OUTPUT, pipe, pause) : NULL;
        if (!holder || holder->process == waiter->process || (writer && holder != writer))
            return (struct waker){0};
        writer = holder;
    }
    return (struct waker){pause->end_ns, writer};
}

#include "ledger/requests.h"

/* Preparing a request, or handling its refusal, may take this long. */
#define AROUND_AN_ATTEMPT (50 * MILLISECONDS)

/* The request for a file's lock that the thread blocked on, or that its last nap followed. */
static const struct channel_use *refused_request(const struct thread *waiter,
                                                 const struct pause *pause)
{
    int64_t nap_ns = nap_of(pause), asked_ns = nap_ns ? pause->end_ns - nap_ns : pause->start_ns;
    struct interval near = {asked_ns - nap_ns - WAKE_BEFORE_END,
                            asked_ns + (nap_ns ?: DURATION(pause)) / 2};
    const struct channel_use *last = NULL;

    if (!nap_ns && pause->state != STATE_LOCK)
        return NULL;
    /* A wait for another lock that came just before is part of the same pause. */
    if (!nap_ns && pause->channel_count)
        near.start_ns = pause->start_ns + RESOLUTION;
    vec_for_starting (wake, &waiter->wakes, &near)
        if (wake->kind == CHANNEL_FLOCK || wake->kind == CHANNEL_UNLOCK)
            last = wake;
    return last && last->kind == CHANNEL_FLOCK ? last : NULL;
}

struct waker requests_find_lock_holder(const struct wakers *wakers, const struct thread *waiter,
                                       const struct pause *pause)
{
    const struct channel_use *request = refused_request(waiter, pause);

    if (!request)
        return (struct waker){0};

    int64_t refused_ns = nap_of(pause) ? pause->start_ns + LONGEST_CHECK : request->start_ns;
    for (size_t i = vec_first_from(&wakers->locks, pause->end_ns + RESOLUTION); i-- > 0;) {
        const struct wake *wake = &wakers->locks.items[i];
        if (wake->channel->id != request->id || wake->thread == waiter)
            continue;
        if (wake->channel->kind == CHANNEL_UNLOCK)
            return (struct waker){wake->time_ns, wake->time_ns > refused_ns ? wake->thread : NULL};
        /* Closing the file releases its lock too, and leaves no record. */
        if (wake->time_ns < refused_ns)
            return (struct waker){pause->end_ns, wake->thread, true};
    }
    return (struct waker){0};
}

static const struct channel_use *first_attempt(const struct thread *client, int64_t port,
                                               struct interval window)
{
    vec_for_starting (wake, &client->wakes, &window)
        if (wake->kind == CHANNEL_CONNECT && wake->id == port)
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
        if (attempt->kind != CHANNEL_CONNECT || !first_attempt(waiter, attempt->id, after))
            continue;
        const struct wake *listen = next_listener(wakers, attempt);
        if (listen && listen->thread != waiter &&
            first_attempt(waiter, attempt->id, (struct interval){listen->time_ns, TIMELINE_LIMIT}))
            return (struct waker){listen->time_ns, listen->thread, .is_unnoticed = true};
    }
    return (struct waker){0};
}

/* When the waiter wrote to the pipe that it then waited on, or 0. */
static int64_t filled_pipe_ns(const struct thread *waiter, const struct pause *pause)
{
    struct interval near = {pause->start_ns - WAKE_BEFORE_END, pause->end_ns};

    if (pause->channel_count == 1 && pause_is_on(pause, CHANNEL_PIPE))
        vec_for_starting (wake, &waiter->wakes, &near)
            if (wake->kind == CHANNEL_PIPE && wake->id == pause->channels->id)
                return wake->start_ns;
    return 0;
}

struct waker requests_find_reader(const struct wakers *wakers, const struct thread *waiter,
                                  const struct pause *pause)
{
    int64_t filled_ns = filled_pipe_ns(waiter, pause);
    const struct process *newest = NULL;

    if (!filled_ns)
        return (struct waker){0};
    vec_for_each (child, &wakers->timeline->processes)
        if (llabs(child->start_ns - filled_ns) < AROUND_AN_ATTEMPT &&
            child->end_ns >= pause->end_ns - WAKE_BEFORE_END &&
            process_descends_from(child, waiter->process) &&
            (!newest || child->start_ns > newest->start_ns))
            newest = child;
    return (struct waker){pause->end_ns, newest ? process_thread(newest, newest->pid) : NULL, true};
}

#include "ledger/awaited.h"

#include "frameworks/framework.h"
#include "ledger/requests.h"
#include "timeline/python.h"

#define MOST_AWAITED_IN_TURN 32

static bool are_alike(const struct pause *a, const struct pause *b)
{
    return a->state == b->state &&
           (!a->channel_count || !b->channel_count || pauses_share_channel(a, b));
}

/* Whether the second goes on with the first, which only timed out. */
static bool resumes(const struct pause *pause, const struct pause *next)
{
    if (next->follows_work || pause_is_timer(next))
        return false;
    /* Python needs the GIL to look whether its next nap is needed. */
    if ((pause_is_on(pause, CHANNEL_RETRY) && pause_is_on(next, CHANNEL_GIL)) ||
        (pause_is_on(pause, CHANNEL_GIL) && pause_is_on(next, CHANNEL_RETRY)))
        return true;
    return pause_is_on(pause, CHANNEL_SPIN) || are_alike(pause, next);
}

/* The same after a little work, such as showing progress. An event loop's stack tells nothing. */
static bool resumes_on_same_line(const struct thread *thread, const struct pause *pause,
                                 const struct pause *next)
{
    const struct python_frame *frame = thread_python_amid(thread, INTERVAL_OF(pause));
    struct interval gap = {pause->end_ns, next->start_ns};
    bool both_sleep = pause->state == STATE_SLEEP && next->state == STATE_SLEEP;

    return frame && frame == thread_python_amid(thread, INTERVAL_OF(next)) &&
           DURATION(&gap) < LONGEST_ASIDE && !next->follows_call &&
           (both_sleep || (are_alike(pause, next) && pause->channel_count == 1 &&
                           !pause_is_on(pause, CHANNEL_NETWORK) && !python_awaits_events(frame)));
}

static void find_wakers(const struct wakers *wakers, const struct thread *thread,
                        struct thread_waits *waits)
{
    vec_for_each (pause, &waits->pauses)
        vec_push(&waits->wakers, (struct waker){0});
    for (size_t i = waits->pauses.count; i-- > 0;) {
        const struct pause *pause = &waits->pauses.items[i];
        struct waker *waker = &waits->wakers.items[i];
        bool has_next = i + 1 < waits->pauses.count;
        bool goes_on = has_next && resumes(pause, pause + 1);
        bool polls = pause_is_on(pause, CHANNEL_SPIN) || pause_is_on(pause, CHANNEL_RETRY);
        bool is_stall = pause_is_stall(pause);

        if (is_stall)
            *waker = requests_find_lock_holder(wakers, thread, pause);
        if (!waker->thread && is_stall)
            *waker = requests_find_reader(wakers, thread, pause);
        if (!waker->thread && is_stall && !pause_is_timer(pause) && !polls)
            *waker = wakers_find(wakers, thread, pause, INT64_MAX);
        if (!waker->thread && is_stall)
            *waker = requests_find_listener(wakers, thread, pause);
        if (!waker->thread && goes_on && !pause_is_timer(pause))
            *waker = waker[1];
        if (!waker->thread && is_stall)
            *waker = requests_find_writer(wakers, thread, pause);
        if (!waker->thread && polls && is_stall)
            *waker = wakers_infer(wakers, thread, pause);
        if (!waker->thread && has_next && waker[1].thread &&
            resumes_on_same_line(thread, pause, pause + 1)) {
            *waker = waker[1];
            waker->inferred = waker->is_past_work = true;
        }
    }
}

const struct thread_waits *awaited_by(struct awaited *awaited, const struct thread *thread)
{
    const struct process *process = thread->process;
    struct thread_waits **all =
        &awaited->by_process[process - awaited->wakers.timeline->processes.items];

    if (!*all)
        *all = xcalloc(process->threads.count, sizeof(**all));

    struct thread_waits *waits = &(*all)[thread - process->threads.items];
    if (!waits->is_known) {
        waits->is_known = true;
        waits->pauses = pauses_find(thread);
        find_wakers(&awaited->wakers, thread, waits);
    }
    return waits;
}

static bool holds_up(const struct pause *pause)
{
    return pause_is_stall(pause) && !pause_is_on(pause, CHANNEL_GIL);
}

static const struct pause *stall_in(const struct thread_waits *waits, struct interval window)
{
    vec_for_overlapping (pause, &waits->pauses, &window)
        if (holds_up(pause))
            return pause;
    return NULL;
}

/* A sleep, or a reply from outside, takes its time whatever the program's other threads do. */
static const struct pause *last_wait_for_others(const struct thread_waits *waits,
                                                struct interval window)
{
    for (size_t i = vec_first_from(&waits->pauses, window.end_ns); i-- > 0;) {
        const struct pause *pause = &waits->pauses.items[i];
        if (pause->end_ns <= window.start_ns)
            break;
        if (holds_up(pause) && (waits->wakers.items[i].thread ||
                                !(pause_is_timer(pause) || pause_is_on(pause, CHANNEL_NETWORK))))
            return pause;
    }
    return NULL;
}

static struct waker starter_of(const struct awaited *awaited, const struct thread *thread)
{
    const struct process *first = process_first_image(thread->process);

    if (thread->tid != thread->process->pid)
        return (struct waker){thread_birth_ns(thread),
                              wakers_find_starter(&awaited->wakers, thread)};
    return (struct waker){first->start_ns,
                          first->parent ? thread_starting(first->parent, first->start_ns) : NULL};
}

int64_t awaited_since_ns(struct awaited *awaited, const struct thread *thread,
                         const struct thread *waiter, struct interval window)
{
    for (int depth = 0; thread && thread != waiter && depth < LONGEST_CHAIN; depth++) {
        const struct thread_waits *waits = awaited_by(awaited, thread);
        const struct pause *pause = last_wait_for_others(waits, window);
        struct waker earlier =
            pause ? waits->wakers.items[pause - waits->pauses.items] : starter_of(awaited, thread);

        window.end_ns =
            min64(window.end_ns, pause && !earlier.thread ? pause->end_ns : earlier.time_ns);
        thread = DURATION(&window) > 0 ? earlier.thread : NULL;
    }
    return max64(window.start_ns, window.end_ns);
}

struct waker awaited_last(struct awaited *awaited, const struct thread *thread,
                          const struct pause *pause, int64_t until_ns)
{
    const struct thread_waits *waits = awaited_by(awaited, thread);
    struct waker waker = waits->wakers.items[pause - waits->pauses.items];
    double shortest_ns = SHORTEST_NEXT_WAIT * (double)DURATION(pause);

    for (int turn = 0; waker.thread && turn < MOST_AWAITED_IN_TURN; turn++) {
        const struct pause *next =
            stall_in(waits, (struct interval){pause->end_ns, pause->end_ns + LONGEST_ASIDE});
        if (!next || (double)DURATION(next) < shortest_ns)
            break;

        struct waker later = waits->wakers.items[next - waits->pauses.items];
        struct interval aside = {pause->end_ns - LONGEST_CHECK, next->start_ns + WAKE_BEFORE_END};
        if (later.inferred || later.time_ns > until_ns ||
            requests_last_sent_ns(&awaited->wakers, thread, next, aside.start_ns) >
                aside.start_ns ||
            awaited_since_ns(awaited, later.thread, thread, aside) > aside.start_ns)
            break;
        waker = later.thread == waker.thread ? waker : later;
        pause = next;
    }
    return waker;
}

struct awaited awaited_open(const struct timeline *timeline)
{
    return (struct awaited){wakers_index(timeline),
                            xcalloc(timeline->processes.count + 1, sizeof(struct thread_waits *))};
}

void awaited_close(struct awaited *awaited)
{
    const struct timeline *timeline = awaited->wakers.timeline;

    for (size_t i = 0; i < timeline->processes.count; i++) {
        struct thread_waits *all = awaited->by_process[i];
        for (size_t t = 0; all && t < timeline->processes.items[i].threads.count; t++) {
            vec_free(&all[t].pauses);
            vec_free(&all[t].wakers);
        }
        free(all);
    }
    free((void *)awaited->by_process);
    wakers_free(&awaited->wakers);
}

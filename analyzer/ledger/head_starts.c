#include "ledger/head_starts.h"

#include "ledger/claims.h"
#include "ledger/requests.h"

/* A launcher or a client may idle for as long as it likes, which says nothing about the program. */
static bool works_for(const struct thread *worker, const struct thread *waiter)
{
    return worker->process == waiter->process ||
           process_descends_from(worker->process, waiter->process);
}

/* A wait within an import or a compile is a part of that, and is not followed. */
static bool is_followed(const struct segments *segments, const struct thread *waiter,
                        const struct pause *pause)
{
    int64_t ns = 0;

    vec_for_overlapping (segment, segments, pause)
        ns += segment->thread != waiter ? OVERLAP(segment, pause) : 0;
    return ns * 2 > DURATION(pause);
}

/* A loop may wait for the same thread many times, and so may any thread for its GIL. */
static int64_t waiting_ns(const struct thread_waits *waits, const struct segments *segments,
                          const struct thread *worker, struct interval window)
{
    AUTO_FREE struct intervals waiting = {0};

    vec_for_overlapping (pause, &waits->pauses, &window)
        if (waits->wakers.items[pause - waits->pauses.items].thread == worker)
            intervals_add(&waiting, pause->start_ns, pause->end_ns);
    vec_for_overlapping (segment, segments, &window)
        if (segment->reason == REASON_GIL && segment->thread == worker)
            intervals_add(&waiting, segment->start_ns, segment->end_ns);
    intervals_merge(&waiting);
    return COVERED(&waiting, &window);
}

bool head_start_find(struct awaited *awaited, const struct thread *waiter, struct interval window,
                     const struct segments *segments, struct head_start *found, struct waker *waker)
{
    const struct thread_waits *waits = awaited_by(awaited, waiter);

    for (size_t i = vec_first_from(&waits->pauses, window.end_ns); i-- > 0;) {
        const struct pause *pause = &waits->pauses.items[i];
        struct interval before = {window.start_ns, pause->start_ns};
        *waker = waits->wakers.items[i];
        if (DURATION(&before) < LONGEST_ASIDE)
            break;
        /* An inferred waker may be a bystander, which is too little to discard work for. */
        if (!waker->thread || waker->inferred || !works_for(waker->thread, waiter) ||
            pause_is_on(pause, CHANNEL_GIL) || !is_followed(segments, waiter, pause))
            continue;
        before.start_ns = awaited_since_ns(awaited, waker->thread, waiter, before);
        /* A thread that polls for requests never seems to wait for one. */
        before.start_ns = requests_last_sent_ns(&awaited->wakers, waiter, pause, before.start_ns);

        struct interval whole = {before.start_ns, min64(pause->end_ns, window.end_ns)};
        int64_t slack_ns = waiting_ns(waits, segments, waker->thread, whole);
        int64_t own_ns = DURATION(&whole) - slack_ns;
        if (own_ns < LONGEST_ASIDE || (double)slack_ns < SHORTEST_NEXT_WAIT * (double)own_ns)
            continue;
        *found = (struct head_start){whole.start_ns, whole.end_ns, pause->start_ns, slack_ns};
        vec_for_overlapping (segment, segments, &before)
            if (segment->thread == waiter)
                segments_push(&found->hidden, segment, INTERSECTION(segment, &before));
        return true;
    }
    return false;
}

/* Time that a thread loses to another which holds the GIL. */
#include "base/text.h"
#include "ledger/claims.h"
#include "ledger/parts.h"
#include "timeline/lookup.h"
#include "timeline/threads.h"
#include "timeline/waits.h"

#define LONGEST_GAP (100 * MILLISECONDS)
/* The sampler's period is well under this, unless very many threads are busy. */
#define LATEST_POLL (20 * MILLISECONDS)

/* When another thread that uses the GPU last began a lock wait that outlasts `before`. */
static int64_t handed_over_ns(const struct thread *thread, struct interval before)
{
    AUTO_FREE struct thread_list alive = process_threads_in(thread->process, before);
    int64_t ns = INT64_MIN;

    vec_for_each (other, &alive)
        vec_for_starting (wait, &(*other)->waits, &before)
            if (*other != thread && (*other)->runs_model && wait->kind == CHANNEL_LOCK &&
                wait->end_ns > before.end_ns)
                ns = max64(ns, wait->start_ns);
    return ns;
}

/*
 * A poll sees a wait for the GIL late. Before it, waits that fell between two polls have no kind.
 * And a thread that is handed work, as autograd's is, seems to sleep on until the next poll.
 */
static void add_unseen_waits(const struct thread *thread, const struct thread *holder,
                             const struct channel_use *wait, struct intervals *pieces)
{
    const struct channel_use *last = wait > thread->waits.items ? wait - 1 : NULL;
    bool goes_on = last && last->kind == CHANNEL_GIL && wait->start_ns - last->end_ns < LONGEST_GAP;
    struct interval gap = {goes_on ? last->end_ns : wait->start_ns - LATEST_POLL, wait->start_ns};
    int64_t woken_ns = last && last->kind == CHANNEL_LOCK ? handed_over_ns(thread, gap) : INT64_MIN;

    vec_for_overlapping (sample, &thread->samples, &gap) {
        struct interval piece = INTERSECTION(sample, &gap);
        if (sample->state == STATE_LOCK && woken_ns > INT64_MIN)
            piece.start_ns = max64(piece.start_ns, woken_ns);
        else if (sample->state != STATE_BLOCKED)
            continue;
        if (goes_on)
            intervals_add(pieces, piece.start_ns, piece.end_ns);
        else
            vec_for_overlapping (work, &holder->samples, &piece)
                if (state_is_runnable(work->state))
                    intervals_add(pieces, max64(work->start_ns, piece.start_ns),
                                  min64(work->end_ns, piece.end_ns));
    }
}

/* Threads that use the GPU take turns at the program's own work, which is no loss. */
static void find_gil_waits(const struct thread *thread, struct segments *waits)
{
    const struct thread *holder = NULL;

    vec_for_each (wait, &thread->waits) {
        if (wait->kind != CHANNEL_GIL)
            continue;
        if (!holder || (holder->tid != wait->id && wait->id))
            holder = process_thread(thread->process, wait->id) ?: thread;
        if (holder == thread || holder->runs_model)
            continue;

        AUTO_FREE struct intervals pieces = {0};
        struct segment held = segment_of(REASON_GIL, holder);
        add_unseen_waits(thread, holder, wait, &pieces);
        vec_for_overlapping (sample, &thread->samples, wait)
            if (sample->state != STATE_RUNNING)
                intervals_add(&pieces, max64(sample->start_ns, wait->start_ns),
                              min64(sample->end_ns, wait->end_ns));
        intervals_remove(&pieces, &thread->process->collections);
        vec_for_each (piece, &pieces)
            segments_append(waits, &held, *piece);
    }
}

void gil_charge(const struct thread *thread, struct segments *segments)
{
    AUTO_FREE struct segments gil = {0}, over = {0};

    find_gil_waits(thread, &gil);
    vec_make_disjoint(&gil);
    /* An import that keeps waiting for the GIL is slow for that reason. */
    vec_for_each (segment, segments)
        if (segment->cause == CAUSE_IMPORT)
            vec_for_overlapping (wait, &gil, segment)
                segments_append(&over, wait, INTERSECTION(wait, segment));
    if (over.count)
        segments_overlay(segments, &over);
    segments_fill(segments, &gil, NULL);
}

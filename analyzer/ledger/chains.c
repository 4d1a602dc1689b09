#include "ledger/chains.h"

#include "base/text.h"
#include "frameworks/framework.h"
#include "ledger/awaited.h"
#include "ledger/claims.h"
#include "ledger/head_starts.h"
#include "ledger/parts.h"
#include "ledger/requests.h"
#include "timeline/python.h"

/* A connection that nothing was sent on for this long before a wait awaits no reply. */
#define LONGEST_TURNAROUND (100 * MILLISECONDS)

/* What is known of a thread, worked out when a chain first reaches it. */
struct account {
    bool is_open;
    struct segments claimed; /* only of another process's thread */
};

/* The same of a process. Detectors need a ledger, and others have none. */
struct books {
    struct account *accounts;
    struct scopes scopes;
    struct ledger ledger;
};

struct chains {
    struct ledger *ledger;
    const struct segments *own;
    const struct intervals *busy;
    struct awaited awaited;
    struct books *books;
    int64_t part_end_ns;
    bool is_idle; /* so a sender that is no relative is a client, and not followed */
};

/* A thread's time in `window` is asked for, because of what it did at `until_ns`. */
struct link {
    const struct thread *thread;
    struct interval window;
    int64_t until_ns;
    int depth;
    bool inferred;
    const struct thread *waiter; /* the one that asks; may be NULL */
};

static void explain(struct chains *chains, struct link link, struct segments *result);

static struct account *account_of(struct chains *chains, const struct thread *thread)
{
    const struct timeline *timeline = chains->ledger->timeline;
    const struct process *process = thread->process;
    struct books *books = &chains->books[process - timeline->processes.items];
    bool is_other = process != chains->ledger->process;

    if (!books->accounts) {
        books->accounts = xcalloc(process->threads.count, sizeof(*books->accounts));
        books->scopes = scopes_without_steps(timeline, process);
        if (is_other)
            ledger_prepare(&books->ledger, &books->scopes);
    }

    struct account *account = &books->accounts[thread - process->threads.items];
    if (!account->is_open) {
        account->is_open = true;
        if (is_other && thread->samples.count)
            thread_settle(&books->ledger, thread, &account->claimed);
    }
    return account;
}

/* Ranks' waits for each other are charged once all have their ledgers. */
static bool is_out_of_reach(const struct chains *chains, const struct process *other)
{
    const struct process *own = chains->ledger->process;

    if (other == own || process_descends_from(own, other))
        return false;
    return (own->rank >= 0 && other->rank >= 0 && other->rank != own->rank) ||
           (chains->is_idle && !process_descends_from(other, own));
}

/* A server's sockets, and an event loop's, are waited on without anything having been asked. */
static bool awaits_network(const struct thread *thread, const struct pause *pause)
{
    struct interval before = {pause->start_ns - LONGEST_TURNAROUND, pause->end_ns};
    size_t last = vec_first_from(&thread->wakes, pause->end_ns);

    if (pause->state != STATE_POLL)
        return false;
    if (pause->channel_count == 1 && pause->channels->kind == CHANNEL_NETWORK)
        for (size_t i = last; i-- > 0 && last - i < LONGEST_CHAIN;)
            if (thread->wakes.items[i].kind == CHANNEL_NETWORK &&
                thread->wakes.items[i].id == pause->channels->id)
                return true;
    vec_for_starting (wake, &thread->wakes, &before)
        if (wake->kind == CHANNEL_NETWORK &&
            (!pause->channel_count || pause_is_on(pause, CHANNEL_NETWORK)))
            return true;
    return false;
}

/* An event loop has one socket of its own. With no other, only a timer or a thread can wake it. */
static bool awaits_own_timer(const struct thread *thread, const struct pause *pause)
{
    return pause->channel_count == 1 && pause_is_on(pause, CHANNEL_SOCKET) &&
           python_awaits_events(thread_python_amid(thread, INTERVAL_OF(pause)));
}

/* What the thread's computing is to those who wait for it. */
static struct segment work_of(const struct chains *chains, const struct thread *thread)
{
    const struct process *process = thread->process, *own = chains->ledger->process;
    bool is_child = process_descends_from(process, own);
    struct segment work = segment_of(is_child ? REASON_CHILD : REASON_PROCESS, thread);

    if (compiler_name(process)) {
        work = segment_of(REASON_COMPILER_PROCESS, thread);
        work.name = work.part_name = compiler_name(process);
    } else if (process == own) {
        bool is_helper = thread->python.count && !thread->runs_model && thread->tid != own->pid;
        work = segment_of(is_helper ? REASON_THREAD : REASON_NONE, thread);
    }
    return work;
}

/* What a wait is charged with where no waker explains it. REASON_NONE leaves it to the thread that
 * waits for this one, or in the end to the process's other threads. */
static struct segment wait_itself(const struct chains *chains, struct link link,
                                  const struct pause *pause, bool has_waker)
{
    const struct thread *thread = link.thread;
    const struct process *process = thread->process;
    bool is_inner = pause->state == STATE_LOCK || pause->state == STATE_BLOCKED;
    enum reason reason =
        is_inner ? REASON_NONE
                 : network_reason(thread_python_amid(thread, INTERVAL_OF(pause)), pause->state);

    if (chains->is_idle && !link.depth)
        return segment_of(REASON_NONE, thread);
    if (!reason && !has_waker && awaits_network(thread, pause))
        reason = REASON_NETWORK;
    if (!reason && !has_waker && awaits_own_timer(thread, pause))
        reason = REASON_SLEEP;
    /* Where repeated sleeps were not told apart, any sleep may be a check on another thread. */
    if (!reason && pause_is_timer(pause) &&
        (link.depth || process_property(process, PROPERTY_SENSOR, "waits")))
        reason = REASON_SLEEP;
    /* Naps while no thread is at work check on none. */
    if (!reason && !has_waker && link.depth && pause->state == STATE_SLEEP &&
        COVERED(chains->busy, pause) * 2 < DURATION(pause))
        reason = REASON_SLEEP;
    if (reason || process == chains->ledger->process ||
        (!thread->python.count && thread->tid != process->pid))
        return segment_of(reason, thread);
    if (is_inner)
        return work_of(chains, thread);
    return segment_of(pause_is_on(pause, CHANNEL_SPIN) ? REASON_SPIN : stall_reason(pause->state),
                      thread);
}

/* A server that answers health checks while it loads does not wait for those who send them. */
static struct waker past_clients(const struct chains *chains, const struct thread *thread,
                                 const struct pause *pause, struct waker waker)
{
    const struct scopes *scopes = chains->ledger->scopes;
    const struct process *sender = waker.thread ? waker.thread->process : NULL;
    bool is_from_within =
        sender && (sender == thread->process || process_descends_from(sender, thread->process));

    if (!scopes->serves || pause->start_ns >= scopes->startup.end_ns || is_from_within)
        return waker;

    struct waker preparer = requests_find_preparer(&chains->awaited.wakers, thread, pause);
    if (!preparer.thread ||
        network_reason(thread_python_amid(thread, INTERVAL_OF(pause)), pause->state))
        return waker;
    return preparer;
}

/* A thread that only passes messages on is never seen to run, so its pause seems to go on. */
static struct waker before_acting(const struct chains *chains, struct link link,
                                  const struct pause *pause, struct waker at_end)
{
    struct waker exact = wakers_find(&chains->awaited.wakers, link.thread, pause, link.until_ns);
    struct pause before = *pause;

    if (exact.thread)
        return exact;
    if (!at_end.inferred || !nap_of(pause) || link.until_ns > pause->end_ns - LONGEST_CHECK)
        return at_end;
    before.end_ns = link.until_ns;
    /* One sleep is no loop that checks on something. */
    if (DURATION(&before) / 3 < nap_of(pause) / 2)
        return (struct waker){0};
    return wakers_infer(&chains->awaited.wakers, link.thread, &before);
}

/* A request to the program's own model is not one that it could do without. */
static bool asks_web_server(const struct chains *chains, const struct thread *thread,
                            const struct pause *pause, const struct process *server)
{
    if (thread->process != chains->ledger->process || !pause_is_on(pause, CHANNEL_NETWORK) ||
        !is_in_web_client(thread_python_amid(thread, INTERVAL_OF(pause))))
        return false;
    vec_for_each (each, &chains->ledger->timeline->processes)
        if (each != thread->process && process_uses_gpu(each) &&
            (each == server || process_descends_from(each, server)))
            return false;
    return true;
}

static void follow_pause(struct chains *chains, struct link link, const struct pause *pause,
                         struct waker waker, struct segments *result)
{
    AUTO_FREE struct segments found = {0};

    link.window = INTERSECTION(pause, &link.window);
    if (waker.is_past_work && waker.time_ns > link.until_ns)
        waker = (struct waker){0}; /* that work is what the thread was awaited for */
    if (link.until_ns < pause->end_ns + LONGEST_CHECK && link.depth && !pause_is_timer(pause))
        waker = before_acting(chains, link, pause, waker);
    waker = past_clients(chains, link.thread, pause, waker);
    if (waker.inferred && waker.thread == link.waiter)
        waker = (struct waker){0}; /* two threads that both nap do not wait for each other */

    struct segment own = wait_itself(chains, link, pause, waker.thread);
    struct interval awaited = link.window;
    own.inferred = link.inferred;
    if (waker.is_unnoticed)
        awaited.end_ns = min64(awaited.end_ns, waker.time_ns);
    /* Whoever answers for the hub, the request is what there is to change. */
    if (waker.thread && own.reason != REASON_HUB && !is_out_of_reach(chains, waker.thread->process))
        explain(chains,
                (struct link){waker.thread, awaited, waker.time_ns, link.depth + 1,
                              link.inferred || waker.inferred, link.thread},
                &found);
    if (waker.thread && asks_web_server(chains, link.thread, pause, waker.thread->process))
        vec_for_each (segment, &found)
            segment->answers_request = !segment->thread->runs_model;
    if (own.reason) {
        vec_make_disjoint(&found);
        segments_fill_with(&found, own, link.window, NULL);
    }
    vec_for_each (segment, &found)
        if (!chains->is_idle || link.depth || segment->thread->process != chains->ledger->process)
            vec_push(result, *segment);
}

/* An event loop is woken by every new request, while what it waits for is its worker. */
static bool awaits_worker(const struct chains *chains, const struct thread *loop,
                          const struct pause *pause)
{
    if (pause->state != STATE_POLL || pause->channel_count == 1 ||
        COVERED(chains->busy, pause) * 2 < DURATION(pause))
        return false;

    AUTO_FREE struct thread_list alive = process_threads_in(loop->process, INTERVAL_OF(pause));
    vec_for_each (thread, &alive)
        if (*thread != loop && (*thread)->runs_model)
            vec_for_overlapping (sample, &(*thread)->samples, pause)
                if (state_is_runnable(sample->state))
                    return true;
    return false;
}

/* Follows the thread's waits in what `claimed` leaves of the window. */
static void follow_pauses(struct chains *chains, struct link link, const struct segments *claimed,
                          struct segments *result)
{
    const struct thread_waits *waits = awaited_by(&chains->awaited, link.thread);
    int64_t until_ns = link.depth ? link.until_ns : chains->part_end_ns;
    AUTO_FREE struct intervals taken = {0}, gaps = {0};

    vec_for_overlapping (segment, claimed, &link.window)
        intervals_add(&taken, segment->start_ns, segment->end_ns);
    intervals_subtract(link.window, &taken, &gaps);
    vec_for_each (gap, &gaps) {
        link.window = *gap;
        vec_for_overlapping (pause, &waits->pauses, gap) {
            struct waker waker = awaited_last(&chains->awaited, link.thread, pause, until_ns);
            if (link.depth || ((waker.thread || pause_is_stall(pause)) &&
                               !awaits_worker(chains, link.thread, pause)))
                follow_pause(chains, link, pause, waker, result);
        }
    }
}

/* A process without samples, such as a shell, is taken to wait for the child that ended last. */
static void follow_children(struct chains *chains, struct link link, struct segments *result)
{
    int64_t until_ns = link.until_ns;

    for (size_t i = vec_first_from(&chains->awaited.wakers.wakes, until_ns + 1); i-- > 0;) {
        const struct wake *end = &chains->awaited.wakers.wakes.items[i];
        if (end->time_ns <= link.window.start_ns)
            break;
        const struct process *child = process_first_image(end->thread->process);
        if (end->channel || end->time_ns > until_ns || child->parent != link.thread->process)
            continue;
        struct interval life = {child->start_ns, end->time_ns};
        explain(chains,
                (struct link){end->thread, INTERSECTION(&life, &link.window), end->time_ns,
                              link.depth + 1, link.inferred},
                result);
        until_ns = child->start_ns;
    }
}

/* Before a thread or process began, its starter is on the critical path. */
static void follow_starter(struct chains *chains, struct link link, const struct process *starter,
                           int64_t start_ns, struct segments *result)
{
    bool is_own = link.thread && link.thread->process == starter;

    link.thread = is_own ? wakers_find_starter(&chains->awaited.wakers, link.thread) : NULL;
    if (starter && !link.thread)
        link.thread = thread_starting(starter, start_ns);
    link.window.end_ns = min64(link.window.end_ns, start_ns);
    link.until_ns = start_ns;
    link.depth++;
    if (link.thread)
        explain(chains, link, result);
    else if (starter) /* a fork that only ran another program */
        follow_starter(chains, link, starter->parent, starter->start_ns, result);
}

/* A helper, such as a queue's feeder, that waits for its main thread's GIL waits for the very work
 * that its process is there to do. */
static bool yields_to_other_main(const struct chains *chains, const struct segment *segment)
{
    return segment->reason == REASON_GIL && segment->thread->process != chains->ledger->process &&
           segment->thread->tid == segment->thread->process->pid;
}

/* What replaces the thread's own work in `own`, wherever it then had to wait anyway. */
static struct segments follow_head_starts(struct chains *chains, struct link link,
                                          const struct segments *own)
{
    struct segments over = {0};
    struct head_start head_start;
    struct waker waker;

    /* In later steps only the wait is lost, since a thread's own work is what a step is for. */
    link.window.end_ns = min64(link.window.end_ns, ledger_first_result(chains->ledger)->end_ns);
    while (head_start_find(&chains->awaited, link.thread, link.window, own, &head_start, &waker)) {
        AUTO_FREE struct segments found = {0};
        struct interval ahead = {head_start.start_ns, head_start.wait_start_ns};
        explain(chains,
                (struct link){waker.thread, ahead, waker.time_ns, link.depth + 1, link.inferred,
                              link.thread},
                &found);
        vec_for_each (segment, &found) {
            segment->awaited_ns = link.depth ? 0 : (ahead.end_ns + head_start.end_ns) / 2;
            /* Where the waiter held the GIL, its work did hold the other up. */
            if (segment->thread != link.thread)
                vec_push(&over, *segment);
        }
        vec_push(&chains->ledger->head_starts, head_start);
        link.window.end_ns = head_start.start_ns;
    }
    vec_make_disjoint(&over);
    return over;
}

static void explain(struct chains *chains, struct link link, struct segments *result)
{
    const struct thread *thread = link.thread;
    const struct process *process = thread->process;
    int64_t start_ns = thread->tid == process->pid ? process->start_ns : thread_birth_ns(thread);
    bool is_first = start_ns == process->start_ns;
    AUTO_FREE struct segments found = {0};

    if (DURATION(&link.window) <= 0 || link.depth > LONGEST_CHAIN)
        return;
    if (link.window.start_ns < start_ns)
        follow_starter(chains, link, is_first ? process->parent : process, start_ns, result);
    link.window.start_ns = max64(link.window.start_ns, start_ns);

    const struct segments *claimed = &account_of(chains, thread)->claimed;
    struct segment work = work_of(chains, thread);
    if (process == chains->ledger->process)
        claimed = &chains->own[thread - process->threads.items];
    work.inferred = link.inferred;
    vec_for_overlapping (segment, claimed, &link.window) {
        struct segment borrowed =
            yields_to_other_main(chains, segment) ? work_of(chains, segment->thread) : *segment;
        borrowed.inferred |= link.inferred;
        segments_push(&found, &borrowed, INTERSECTION(segment, &link.window));
    }
    if (thread->samples.count)
        follow_pauses(chains, link, claimed, &found);
    else
        follow_children(chains, link, &found);
    vec_make_disjoint(&found);

    /* What is left of its waits goes back to the thread that waits for it. */
    AUTO_FREE struct intervals waiting = {0};
    vec_for_overlapping (pause, &awaited_by(&chains->awaited, thread)->pauses, &link.window)
        intervals_add(&waiting, pause->start_ns, pause->end_ns);
    segments_fill_with(&found, work, link.window, &waiting);

    AUTO_FREE struct segments ahead = follow_head_starts(chains, link, &found);
    segments_overlay(&found, &ahead);
    vec_for_each (segment, &found)
        vec_push(result, *segment);
}

static void fill(struct step *part, struct segments *found, const struct intervals *except)
{
    vec_make_disjoint(found);
    segments_fill(&part->segments, found, except);
    vec_free(found);
}

static struct segment as_part_of_restart(const struct segment *done, const struct thread *waiter)
{
    struct segment restart = segment_of(REASON_LOADER_RESTART, waiter);

    restart.part = done->cause;
    restart.part_reason = done->part == done->cause ? done->part_reason : done->reason;
    return restart;
}

/*
 * A loader's new workers may have to import or compile before they can make a batch. In a restart
 * that is only a part, since kept workers would not do it again.
 */
static void follow_new_workers(struct chains *chains, struct step *part)
{
    const struct segments unclaimed = {0};
    AUTO_FREE struct segments one_offs = {0};

    vec_for_each (wait, &part->segments) {
        const struct span *start =
            wait->part_reason == REASON_DATA_WAIT ? epoch_opened_by(wait) : NULL;
        bool restarts = wait->part_reason == REASON_LOADER_RESTART ||
                        (start && text_is(start->outcome, "restarted"));
        AUTO_FREE struct segments found = {0};
        if (restarts || (start && text_is(start->outcome, "new")))
            follow_pauses(chains, (struct link){part->thread, INTERVAL_OF(wait), INT64_MAX},
                          &unclaimed, &found);
        vec_for_each (done, &found) {
            struct segment shown = restarts ? as_part_of_restart(done, wait->thread) : *done;
            if (done->cause == CAUSE_IMPORT || done->cause == CAUSE_JIT)
                segments_push(&one_offs, &shown, INTERVAL_OF(done));
        }
    }
    vec_make_disjoint(&one_offs);
    segments_overlay(&part->segments, &one_offs);
}

void chains_follow(struct chains *chains, struct step *part)
{
    const struct ledger *ledger = chains->ledger;
    struct segments found = {0};

    /* Before the first result, a server may idle only because its other processes are not ready. */
    chains->is_idle = part->scope->kind == SCOPE_IDLE;
    if (chains->is_idle && ledger->steps.count && part->start_ns >= ledger->steps.items->start_ns)
        return;
    chains->part_end_ns = part->end_ns;
    follow_new_workers(chains, part);
    follow_pauses(chains, (struct link){part->thread, INTERVAL_OF(part), INT64_MAX},
                  &part->segments, &found);
    fill(part, &found, &ledger->process->gpu_busy);
}

void chains_follow_launch(struct chains *chains, struct step *part)
{
    const struct ledger *ledger = chains->ledger;
    struct segments found = {0};

    chains->is_idle = false;
    follow_starter(chains, (struct link){NULL, INTERVAL_OF(part)}, ledger->process->parent,
                   ledger->process->start_ns, &found);
    fill(part, &found, NULL);
}

void chains_follow_head_starts(struct chains *chains)
{
    const struct ledger *ledger = chains->ledger;
    const struct thread *thread = ledger->startup.thread;
    struct interval window = {ledger->startup.start_ns, ledger_first_result(ledger)->end_ns};
    AUTO_FREE struct segments own = {0};

    if (!thread)
        return;
    vec_for_each (part, &ledger->parts)
        if (ENCLOSES(&window, *part) && (*part)->thread == thread)
            vec_for_each (segment, &(*part)->segments)
                vec_push(&own, *segment);
    vec_make_disjoint(&own);
    chains->is_idle = false;

    AUTO_FREE struct segments ahead =
        follow_head_starts(chains, (struct link){thread, window}, &own);
    vec_for_each (part, &ledger->parts)
        if (ENCLOSES(&window, *part))
            segments_overlay(&(*part)->segments, &ahead);
}

struct chains *chains_open(struct ledger *ledger, const struct segments *own,
                           const struct intervals *busy)
{
    struct chains *chains = xcalloc(1, sizeof(*chains));

    *chains = (struct chains){ledger, own, busy, awaited_open(ledger->timeline),
                              xcalloc(ledger->timeline->processes.count + 1, sizeof(struct books))};
    return chains;
}

void chains_close(struct chains *chains)
{
    for (size_t i = 0; i < chains->ledger->timeline->processes.count; i++) {
        struct books *books = &chains->books[i];
        for (size_t t = 0; books->accounts && t < books->scopes.process->threads.count; t++)
            vec_free(&books->accounts[t].claimed);
        free(books->accounts);
        ledger_free(&books->ledger);
    }
    awaited_close(&chains->awaited);
    free(chains->books);
    free(chains);
}

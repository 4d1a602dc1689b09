/* Names all the time that is neither start-up nor a step. */
#include "base/text.h"
#include "scopes/sources.h"
#include "scopes/spills.h"
#include "timeline/lookup.h"
#include "timeline/waits.h"

/* A timer or a health check that runs for less does not end a wait. */
#define LONGEST_STIR (5 * MILLISECONDS)
/* How long a server may take from waking to the call of its handler. */
#define LONGEST_DISPATCH (100 * MILLISECONDS)

static bool program_trains(const struct process *process)
{
    vec_for_each (place, &process->places)
        if (place->kind == PLACE_OPTIMIZER)
            return true;
    return false;
}

static struct intervals find_spilled_gaps(const struct scopes *scopes)
{
    AUTO_FREE struct intervals steps = {0};

    if (!scopes->thread)
        return (struct intervals){0};
    vec_for_each (step, &scopes->steps)
        intervals_add(&steps, step->start_ns, step->end_ns);
    intervals_merge(&steps);
    return spills_find_sources(scopes->thread, &steps);
}

/*
 * When all threads waited, for nothing that the program asked for. A training loop has no requests
 * to wait for, and a server that trains is idle only while it sleeps.
 */
static struct intervals find_idle(const struct scopes *scopes)
{
    const struct process *process = scopes->process;
    AUTO_FREE struct intervals busy =
        process_span_times(process, KIND(SPAN_DATA_WAIT) | KIND(SPAN_COMPILE) | KIND(SPAN_IMPORT));
    AUTO_FREE struct intervals waiting = {0};
    struct intervals idle = {0};
    bool trains = program_trains(process);

    if (trains && !scopes->serves)
        return idle;

    AUTO_FREE struct intervals spilled = trains ? (struct intervals){0} : find_spilled_gaps(scopes);
    vec_for_each (thread, &process->threads)
        vec_for_each (sample, &thread->samples) {
            bool runs_steps = thread == scopes->thread;
            bool works =
                trains && runs_steps ? sample->state != STATE_SLEEP : !state_is_idle(sample->state);
            if (works && runs_steps)
                intervals_subtract(INTERVAL_OF(sample), &spilled, &busy);
            else if (works)
                intervals_add(&busy, sample->start_ns, sample->end_ns);
            else if (runs_steps || thread->tid == process->pid)
                intervals_add(&waiting, sample->start_ns, sample->end_ns);
        }
    if (!waiting.count)
        return idle;
    intervals_add_all(&waiting, &spilled);
    vec_for_each (thread, &process->threads)
        intervals_add_all(&busy, &thread->in_calls);
    intervals_merge(&busy);
    intervals_merge(&waiting);
    intervals_remove(&waiting, &busy);
    intervals_remove(&waiting, &process->gpu_busy);
    vec_for_each (piece, &waiting) {
        if (DURATION(piece) < SHORTEST_IDLE)
            continue;
        if (idle.count && piece->start_ns - vec_last(&idle)->end_ns < LONGEST_STIR)
            vec_last(&idle)->end_ns = piece->end_ns;
        else
            vec_push(&idle, *piece);
    }
    return idle;
}

static void add_phase(struct scopes *scopes, struct scope phase, int64_t start_ns, int64_t end_ns)
{
    phase.start_ns = start_ns;
    phase.end_ns = end_ns;
    phase.name = phase.name ? phase.name : "";
    phase.site = phase.site ? phase.site : "";

    AUTO_FREE struct intervals loaded = {0};
    intervals_subtract(INTERVAL_OF(&phase), &scopes->process->holes, &loaded);
    phase.is_cut |= COVERED(&scopes->process->holes, &phase) > 0;
    vec_for_each (piece, &loaded) {
        phase.start_ns = piece->start_ns;
        phase.end_ns = piece->end_ns;
        phase.index = (int64_t)scopes->phases.count;
        vec_push(&scopes->phases, phase);
    }
}

static void add_unnamed(struct scopes *scopes, const struct intervals *idle, struct interval gap)
{
    /* Beside a hole, it may be a part of a step. */
    const struct scope other = {
        .kind = SCOPE_OTHER,
        .is_cut = intervals_covered(&scopes->process->holes, gap.start_ns - 1, gap.end_ns + 1)};

    vec_for_overlapping (wait, idle, &gap) {
        struct interval part = INTERSECTION(wait, &gap);
        if (DURATION(&part) < SHORTEST_IDLE)
            continue;
        /* The sampler places a wait's ends no better than this. */
        part.start_ns = part.start_ns - gap.start_ns < SHORTEST_IDLE ? gap.start_ns : part.start_ns;
        part.end_ns = gap.end_ns - part.end_ns < SHORTEST_IDLE ? gap.end_ns : part.end_ns;
        add_phase(scopes, other, gap.start_ns, part.start_ns);
        add_phase(scopes, (struct scope){.kind = SCOPE_IDLE}, part.start_ns, part.end_ns);
        gap.start_ns = part.end_ns;
    }
    add_phase(scopes, other, gap.start_ns, gap.end_ns);
}

static bool chore_goes_on(const struct scope *last, const struct scope *chore, struct interval gap)
{
    return last->kind == chore->kind && last->end_ns == gap.start_ns &&
           chore->start_ns - last->end_ns < LONGEST_STIR;
}

static void fill_gap(struct scopes *scopes, const struct scope_list *chores,
                     const struct intervals *idle, struct interval gap)
{
    vec_for_starting (chore, chores, &gap) {
        struct interval part = INTERSECTION(chore, &gap);
        if (DURATION(&part) <= 0)
            continue;
        if (scopes->phases.count && chore_goes_on(vec_last(&scopes->phases), chore, gap) &&
            !COVERED(&scopes->process->holes, &part)) {
            vec_last(&scopes->phases)->end_ns = part.end_ns;
        } else {
            add_unnamed(scopes, idle, (struct interval){gap.start_ns, part.start_ns});
            add_phase(scopes, *chore, part.start_ns, part.end_ns);
        }
        gap.start_ns = part.end_ns;
    }
    add_unnamed(scopes, idle, gap);
}

/* When the thread was first seen ending the interpreter. What it runs then are exit handlers. */
static int64_t start_of_exit(const struct thread *thread)
{
    if (thread->tid == thread->process->pid && thread->visits.count)
        vec_for_each (sample, &thread->samples)
            if (sample->frame && sample->frame->in_pythons_exit)
                return sample->start_ns;
    return TIMELINE_LIMIT;
}

/* After this the process only tidied up. One that was cut short never came to that. */
static int64_t end_of_work(const struct scopes *scopes, const struct intervals *idle)
{
    const struct process *process = scopes->process;
    int64_t end_ns = process->launches.count ? vec_last(&process->launches)->time_ns : 0;

    if (!process->complete)
        return process->end_ns;
    if (process->holes.count)
        end_ns = max64(end_ns, vec_last(&process->holes)->end_ns);
    vec_for_each (thread, &process->threads) {
        int64_t exit_ns = start_of_exit(thread);
        vec_for_each (visit, &thread->visits)
            if (visit->start_ns < exit_ns)
                end_ns = max64(end_ns, visit->end_ns);
    }
    /* A library may go on serving after the user's code. Its exit has waits too, but brief ones. */
    vec_for_each (wait, idle)
        if (scopes->serves && DURATION(wait) >= LONGEST_DISPATCH)
            end_ns = max64(end_ns, wait->end_ns);
    return min64(end_ns, process->end_ns);
}

/*
 * A server has started once it waits for its first request. A health check may come just before
 * that, and either may make the server import more of itself.
 */
static int64_t ready_to_serve(const struct scopes *scopes, const struct intervals *idle)
{
    AUTO_FREE struct intervals imports = process_span_times(scopes->process, KIND(SPAN_IMPORT));
    int64_t request_ns = scopes->startup.end_ns;

    vec_for_each (wait, idle) {
        struct interval dispatch = {wait->end_ns, request_ns};
        /* A brief wait before all of the program's imports is not for a request. */
        int64_t importing_ns = min64(COVERED(&imports, &dispatch), 10 * DURATION(wait));
        if (DURATION(&dispatch) - importing_ns < LONGEST_DISPATCH)
            return min64(wait->start_ns, request_ns);
    }
    return request_ns;
}

void phases_fill(struct scopes *scopes, const struct scope_list *chores)
{
    AUTO_FREE struct intervals idle = scopes->source ? find_idle(scopes) : (struct intervals){0};

    if (scopes->serves && !intervals_contain(&scopes->process->holes, scopes->startup.end_ns))
        scopes->startup.end_ns = max64(scopes->startup.start_ns, ready_to_serve(scopes, &idle));

    int64_t at = scopes->startup.end_ns;
    add_phase(scopes, (struct scope){.kind = SCOPE_LAUNCH}, scopes->run.start_ns,
              scopes->process->start_ns);
    int64_t waited_ns = 0;
    vec_for_each (step, &scopes->steps) {
        waited_ns += intervals_covered(&idle, min64(at, step->start_ns), step->start_ns);
        fill_gap(scopes, chores, &idle, (struct interval){at, step->start_ns});
        at = max64(at, step->end_ns);
    }
    scopes->has_clients =
        scopes->serves && (waited_ns >= LONGEST_DISPATCH || scopes->basis->kind == PLACE_REQUEST);
    int64_t end_ns = max64(at, end_of_work(scopes, &idle));
    fill_gap(scopes, chores, &idle, (struct interval){at, end_ns});
    add_phase(scopes, (struct scope){.kind = SCOPE_SHUTDOWN}, end_ns, scopes->run.end_ns);
    vec_for_each (step, &scopes->cut_steps)
        vec_for_overlapping (phase, &scopes->phases, step)
            phase->is_cut |= phase->kind == SCOPE_OTHER;
}

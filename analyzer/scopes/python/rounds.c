#include "scopes/python/rounds.h"

#include "base/text.h"
#include "scopes/sources.h"
#include "timeline/lookup.h"

#include <string.h>

bool series_serves(const struct series *series)
{
    return series->evidence != TRAINS_A_MODEL &&
           (series->is_handler || node_may_await_jobs(series->node));
}

/* A loop that sleeps from its start on paces itself. A sleep that comes later is a stall. */
static bool paces_itself(const struct node *rounds)
{
    for (const struct stay *round = rounds->first_work;
         round && round <= vec_last(&rounds->stays) && round < rounds->first_work + 2; round++) {
        struct interval awake = stay_awake(round, false);
        if (DURATION(&awake) < DURATION(round))
            return true;
    }
    return false;
}

bool series_idles(const struct series *series)
{
    return series->shown->place->kind == PLACE_ROUND && series->evidence != TRAINS_A_MODEL &&
           (series_serves(series) || paces_itself(series->shown));
}

static bool has_hole(const struct process *process, int64_t start_ns, int64_t end_ns)
{
    return intervals_covered(&process->holes, start_ns, end_ns) > 0;
}

/* At `watch`, or without a GPU, work that has no marks and no syncs leaves no sign. */
static bool work_would_show(const struct tree *tree, const struct series *series,
                            const struct stay *stay)
{
    return series->node->holds & (INFERENCE | TRAINING) || series_serves(series) ||
           tree_sees_launches(tree, stay);
}

/* Of the pieces that chores cut the step into, the one that updates the model or else works. */
static struct stay apart_from_chores(const struct tree *tree, const struct series *series,
                                     struct stay step, const struct scope_list *chores)
{
    struct stay best = step, piece = step;
    int best_score = work_would_show(tree, series, &step) ? 0 : -1;

    for (size_t i = vec_first_from(chores, step.start_ns); piece.start_ns < step.end_ns; i++) {
        const struct scope *chore = i < chores->count ? &chores->items[i] : NULL;
        bool cuts = chore && chore->start_ns < step.end_ns && chore->thread == step.thread;
        if (!cuts && piece.start_ns == step.start_ns)
            break;
        piece.end_ns = cuts ? chore->start_ns : step.end_ns;
        int score = stay_count(&piece, KIND(PLACE_OPTIMIZER)) ? 3
                    : has_hole(tree->process, piece.start_ns, piece.end_ns)
                        ? 2
                        : stay_works(tree, &piece);
        if (score > best_score || (score == best_score && DURATION(&piece) > DURATION(&best))) {
            best = piece;
            best_score = score;
        }
        piece.start_ns = cuts ? chore->end_ns : step.end_ns;
    }
    return best;
}

/* Whether it is the first, or else the last, of a run of its loop that has ended. */
static bool is_edge_of_run(const struct stay *round, const struct stays *runs, bool first)
{
    const struct stay *run = vec_last_before(runs, round->start_ns + 1);

    return run && (first ? run->start_ns == round->start_ns : run->end_ns == round->end_ns);
}

/* The process was killed in it, so it may not have come to its work. */
static bool is_unfinished(const struct process *process, int64_t end_ns)
{
    return !process->complete && end_ns == process->end_ns;
}

/* A round may only find that there is nothing to do, or that it is time to stop. */
static bool is_empty(const struct tree *tree, const struct series *series, const struct stay *stay)
{
    const struct node *node = series->node;

    if (stay->start_ns < series->start_ns)
        return true;
    /* A batch that training passes over is no step. */
    bool may_skip = series->skips || (node->holds & TRAINING && node_takes_batches(node) &&
                                      tree_sees_launches(tree, stay) &&
                                      !has_hole(tree->process, stay->start_ns, stay->end_ns) &&
                                      !is_unfinished(tree->process, stay->end_ns));
    if (node->place->kind == PLACE_ROUND && !series_serves(series) && !may_skip &&
        (!is_edge_of_run(stay, &node->parent->stays, false) ||
         is_unfinished(tree->process, stay->end_ns)))
        return false;
    return work_would_show(tree, series, stay) && !stay_works(tree, stay);
}

static bool overlaps_work(const struct stay *request, const struct stays *work)
{
    const struct stay *last = vec_last_before(work, request->end_ns);

    return last && last->end_ns > request->start_ns;
}

/* Whether an optimizer was made since the round before: this is another model, not an epoch. */
static bool trains_afresh(const struct node *rounds, const struct stay *round)
{
    struct interval gap = {round == rounds->stays.items ? 0 : round[-1].end_ns, round->start_ns};

    vec_for_starting (visit, &round->thread->visits, &gap)
        if (text_is(visit->place->name, "Optimizer.add_param_group"))
            return true;
    return false;
}

/* Another run of a loop that goes at another pace does other work, as in a sweep of sizes. */
static bool changes_pace(const struct tree *tree, const struct node *rounds,
                         const struct stay *first, int64_t *usual_ns)
{
    int64_t before_ns = *usual_ns;

    if (rounds->holds & (TRAINING | KIND(PLACE_BATCH))
            ? !trains_afresh(rounds, first)
            : !is_edge_of_run(first, &rounds->parent->stays, true))
        return false;
    *usual_ns = stays_usual_ns(tree, first, vec_last(&rounds->stays) + 1);
    return *usual_ns * 2 > before_ns * 3 || before_ns * 2 > *usual_ns * 3;
}

/* Whether it only gathers gradients, for a later round to apply. */
static bool only_accumulates(const struct node *rounds, const struct stay *stay)
{
    return rounds->place->kind == PLACE_ROUND && rounds->holds & KIND(PLACE_OPTIMIZER) &&
           stay_count(stay, KIND(PLACE_BACKWARD)) && !stay_count(stay, KIND(PLACE_OPTIMIZER));
}

/* Whether a step may span several rounds. A few rounds between holes cannot show that none does. */
static bool may_accumulate(const struct process *process, const struct node *rounds)
{
    size_t whole = 0;

    if (rounds->place->kind != PLACE_ROUND || !(rounds->holds & KIND(PLACE_OPTIMIZER)))
        return false;
    vec_for_each (stay, &rounds->stays) {
        if (has_hole(process, stay->start_ns, stay->end_ns))
            continue;
        if (only_accumulates(rounds, stay))
            return true;
        whole++;
    }
    return whole < 2;
}

/* The work of a request that a hole cuts may lie in the hole. */
static bool holds_work(const struct tree *tree, const struct series *series,
                       const struct stay *stay)
{
    if (series->shown->place->kind != PLACE_ROUND && stay->end_ns > series->start_ns &&
        has_hole(tree->process, stay->start_ns, stay->end_ns))
        return true;
    return series->shown == series->node ? !is_empty(tree, series, stay)
                                         : overlaps_work(stay, &series->node->stays);
}

void rounds_of_series(const struct tree *tree, const struct series *series,
                      const struct scope_list *chores, struct scope_list *steps)
{
    const struct process *process = tree->process;
    const struct node *shown = series->shown;
    const struct place *place = shown->place;
    bool is_round = place->kind == PLACE_ROUND, serves = series_serves(series);
    bool opens_loop = !steps->count || (is_round && vec_last(steps)->site != place->site);
    bool accumulates = process->holes.count && may_accumulate(process, shown);
    int64_t usual_ns = series->round_ns;
    int64_t known_ns = series->start_ns; /* the start of the series, or a step's end */
    const struct stay *accumulating = NULL;

    vec_for_each (stay, &shown->stays) {
        if (!holds_work(tree, series, stay))
            continue;
        if (!accumulating || accumulating->number > stay->number ||
            has_hole(process, stay[stay > accumulating ? -1 : 0].end_ns, stay->start_ns))
            accumulating = stay;

        bool is_cut = has_hole(process, stay->start_ns, stay->end_ns);
        if (!is_unfinished(process, stay->end_ns) &&
            (only_accumulates(shown, stay) ||
             (accumulates && is_cut && !stay_count(stay, KIND(PLACE_OPTIMIZER)))))
            continue;

        struct stay step = *stay;
        bool follows_hole = has_hole(process, known_ns, accumulating->start_ns);
        step.start_ns = accumulating->start_ns;
        if (accumulates && follows_hole)
            step.start_ns = min64(
                step.start_ns, start_before_hole(process, accumulating->start_ns) - DURATION(stay));
        if (series->idles) {
            struct interval awake = stay_awake(stay, serves);
            step = (struct stay){awake.start_ns, awake.end_ns, .thread = stay->thread};
        }
        /* A client waits for all that its request does. */
        if (is_round || !series->is_handler)
            step = apart_from_chores(tree, series, step, chores);
        if (follows_hole) {
            opens_loop &= steps->count > 0 && vec_last(steps)->site != place->site;
            usual_ns = stays_usual_ns(tree, stay, vec_last(&shown->stays) + 1);
        }
        opens_loop |= is_round && changes_pace(tree, shown, stay, &usual_ns);
        bool counted = place->flags & PLACE_COUNTED && accumulating == stay;
        vec_push(steps,
                 (struct scope){step.start_ns, step.end_ns, .site = place->site,
                                .thread = stay->thread, .opens_loop = opens_loop,
                                .counter = counted ? place->name : NULL, stay->number,
                                .start_is_guessed = (accumulates || series->idles) &&
                                                    has_hole(process, step.start_ns, step.end_ns)});
        opens_loop &= has_hole(process, step.start_ns, step.end_ns) && follows_hole;
        known_ns = stay->end_ns;
        accumulating = NULL;
    }
}

static const struct visit *next_mark(const struct thread *thread, const struct visit *from,
                                     enum place_kind kind)
{
    for (; from <= vec_last(&thread->visits); from++)
        if (from->place->kind == kind)
            return from;
    return NULL;
}

/* A step follows the last at once, unless a chore or a new pass over the data came between. */
static int64_t start_of_update(const struct thread *thread, struct interval before,
                               const struct scope_list *steps)
{
    bool follows_a_step = steps->count && vec_last(steps)->end_ns == before.start_ns;
    int64_t start_ns = follows_a_step ? before.start_ns : INT64_MAX;

    vec_for_starting (visit, &thread->visits, &before) {
        /* A loader that was started ahead of a library's first step is set-up. */
        if (visit->place->kind == PLACE_STEP && !steps->count)
            return visit->start_ns;
        if (KIND(visit->place->kind) & (INFERENCE | KIND(PLACE_STEP) | KIND(PLACE_BATCH)))
            start_ns = min64(start_ns, visit->start_ns);
    }
    vec_for_starting (span, &thread->spans, &before)
        if (span->kind == SPAN_DATA_WAIT)
            start_ns =
                strcmp(span->name, "start") == 0 ? span->start_ns : min64(start_ns, span->start_ns);
    return start_ns;
}

/* If the library calls the user's function for each update, the step lasts until that returns. */
static int64_t end_of_callback(const struct thread *thread, const struct visit *update,
                               int64_t from_ns)
{
    const struct visit *next = next_mark(thread, update + 1, PLACE_OPTIMIZER);

    for (const struct visit *call = update;
         call-- > thread->visits.items && call->start_ns >= from_ns;)
        if (call->place->kind == PLACE_CALL && call->end_ns > update->end_ns &&
            (!next || call->end_ns <= next->start_ns))
            return call->end_ns;
    return update->end_ns;
}

/* The end of the library's step around or after the update, or else of the batch's last update. */
static int64_t end_of_update(const struct thread *thread, const struct visit *update,
                             int64_t start_ns, int64_t chore_ns, bool has_step_marks)
{
    const struct visit *next = &thread->visits.items[vec_first_from(&thread->visits, start_ns)];

    if (has_step_marks) {
        while ((next = next_mark(thread, next, PLACE_STEP)) && next->end_ns < update->end_ns)
            next++;
        return next ? next->end_ns : INT64_MAX;
    }
    bool has_batches =
        thread_has_span(thread, SPAN_DATA_WAIT, (struct interval){start_ns, update->end_ns});
    while (
        has_batches && (next = next_mark(thread, update + 1, PLACE_OPTIMIZER)) &&
        !has_hole(thread->process, update->end_ns, next->end_ns) &&
        !thread_has_span(thread, SPAN_DATA_WAIT, (struct interval){update->end_ns, next->end_ns}))
        update = next;

    /* The batch may have another update in the next hole. */
    const struct intervals *holes = &thread->process->holes;
    size_t hole = vec_first_from(holes, update->end_ns);
    if (has_batches && hole < holes->count && holes->items[hole].start_ns <= chore_ns &&
        !thread_has_span(thread, SPAN_DATA_WAIT,
                         (struct interval){update->end_ns, holes->items[hole].start_ns}))
        return holes->items[hole].start_ns + 1;
    return end_of_callback(thread, update, start_ns);
}

/* The step that a killed process was in, if that never came to the end of its update. */
static void add_unfinished(const struct thread *thread, const struct scope_list *chores,
                           int64_t from_ns, struct scope_list *steps)
{
    const uint64_t kinds = KIND(PLACE_MODEL) | TRAINING | KIND(PLACE_BATCH) | KIND(PLACE_STEP);
    const struct process *process = thread->process;

    from_ns = max64(from_ns, chores->count ? vec_last(chores)->end_ns : 0);
    vec_for_each (mark, &thread->visits) {
        if (!(KIND(mark->place->kind) & kinds) || mark->start_ns < from_ns ||
            !is_unfinished(process, mark->end_ns))
            continue;
        int64_t start_ns =
            has_hole(process, from_ns, mark->start_ns)
                ? INT64_MAX
                : start_of_update(thread, (struct interval){from_ns, mark->start_ns}, steps);
        vec_push(steps,
                 (struct scope){min64(start_ns, mark->start_ns), mark->end_ns, .thread = thread});
        return;
    }
}

void rounds_of_updates(const struct thread *thread, const struct scope_list *chores,
                       struct scope_list *steps)
{
    const struct process *process = thread->process;
    bool has_step_marks = next_mark(thread, thread->visits.items, PLACE_STEP);
    int64_t end_ns = 0;

    vec_for_each (update, &thread->visits) {
        if (update->place->kind != PLACE_OPTIMIZER || update->start_ns < end_ns)
            continue;
        size_t chore = vec_first_from(chores, update->start_ns);
        int64_t from_ns = max64(end_ns, chore ? chores->items[chore - 1].end_ns : 0);
        int64_t start_ns =
            start_of_update(thread, (struct interval){from_ns, update->start_ns}, steps);
        bool follows_hole = has_hole(process, from_ns, update->start_ns);
        if (follows_hole)
            start_ns = max64(from_ns, start_before_hole(process, update->start_ns));
        if (start_ns == INT64_MAX && !steps->count)
            return; /* nothing says where set-up ended */
        start_ns = start_ns == INT64_MAX ? from_ns : start_ns;
        int64_t chore_ns = chore < chores->count ? chores->items[chore].start_ns : INT64_MAX;
        end_ns = end_of_update(thread, update, follows_hole ? from_ns : start_ns, chore_ns,
                               has_step_marks);
        if (end_ns == INT64_MAX)
            return;

        const struct interval *hole = vec_last_before(&process->holes, end_ns);
        while (hole && hole > process->holes.items && hole[-1].start_ns >= update->end_ns)
            hole--;
        if (hole && hole->start_ns >= update->end_ns) /* what follows the hole is another step's */
            end_ns = hole->start_ns + 1;
        vec_push(steps, (struct scope){start_ns, min64(end_ns, chore_ns), .thread = thread,
                                       .start_is_guessed = follows_hole});
    }
    add_unfinished(thread, chores, end_ns, steps);
}

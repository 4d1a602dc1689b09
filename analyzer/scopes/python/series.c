/* Walks down the tree of places, through containers such as epochs, to those that repeat. */
#include "base/text.h"
#include "scopes/python/choice.h"
#include "timeline/threads.h"

#include <string.h>

#define FIRST_FEW 7
#define BRIEFEST_STEP (20 * MICROSECONDS)
#define SHORTEST_WAIT_FOR_A_JOB (10 * MILLISECONDS)
#define MOST_BRIEF_ROUNDS 10000
/* More than a token or a scalar. */
#define SMALLEST_INPUT_BYTES 2048
/* One round of the user's does not step one optimizer so often: a library's loop does. */
#define MOST_UPDATES_IN_A_STEP 8

static const struct stay *stays_end(const struct node *node)
{
    return node->stays.items + node->stays.count;
}

/* Code that a compiler traces, and loops over a model's own parts, repeat within one step. */
static bool is_ruled_out(const struct node *node)
{
    const struct place *place = node->place;
    bool builds = strstr(place->name, "__init__") ||
                  (place->kind == PLACE_LOOP &&
                   (text_says(place->detail, "parameters modules children layers") ||
                    text_says(place->name, "layer")));

    return !node->works || node->is_traced || (builds && !(node->holds & KIND(PLACE_OPTIMIZER)));
}

/* The first loop beneath the node that works, and holds one of these kinds if any are given. */
static const struct node *inner_rounds(const struct node *node, uint64_t kinds)
{
    for_each_child (child, node) {
        if (is_ruled_out(child) || (kinds && !(child->holds & kinds)))
            continue;
        const struct node *found =
            child->place->kind == PLACE_ROUND ? child : inner_rounds(child, kinds);
        if (found)
            return found;
    }
    return NULL;
}

/* Whether a round trains or gathers experience itself, beside the inner loop that trains. */
static bool does_own_work(const struct node *node, const struct node *inner, bool in_loop)
{
    for_each_child (child, node) {
        enum place_kind kind = child->place->kind;
        if (child == inner->parent || node_evaluates(child) ||
            (kind == PLACE_ROUND && child->holds & KIND(PLACE_BATCH)))
            continue;
        bool comes_first = child->stays.count && inner->stays.count &&
                           child->stays.items->start_ns < inner->stays.items->start_ns;
        if (kind == PLACE_OPTIMIZER || (KIND(kind) & INFERENCE && comes_first && in_loop) ||
            does_own_work(child, inner, in_loop || kind == PLACE_ROUND))
            return true;
    }
    return false;
}

/* Whether a loop over parameters gives the GPU work beneath the node, in the window. */
static bool changes_parameters(const struct tree *tree, const struct node *node,
                               struct interval window)
{
    for_each_child (child, node) {
        if (child->place->kind == PLACE_LOOP && text_says(child->place->detail, "param*"))
            vec_for_starting (stay, &child->stays, &window)
                if (stay_works(tree, stay))
                    return true;
        if (changes_parameters(tree, child, window))
            return true;
    }
    return false;
}

/* Without an optimizer, that takes a loop over the parameters or one of PyTorch's foreach calls. */
static bool updates_by_hand(const struct tree *tree, const struct node *node,
                            struct interval window)
{
    vec_for_starting (launch, &tree->process->launches, &window)
        if (strstr(launch->op->shape->name, "multi_tensor_apply"))
            return true;
    return changes_parameters(tree, node, window);
}

/* Whether the inner loop's first run only gathers gradients, which the outer round then applies. */
static bool only_accumulates(const struct tree *tree, const struct node *node,
                             const struct node *inner)
{
    const struct stay *run = inner->parent->first_work;
    const struct stay *round = run ? vec_last_before(&node->stays, run->start_ns + 1) : NULL;

    return round && !text_says(node->place->name, "epoch*") &&
           !updates_by_hand(tree, node, INTERVAL_OF(run)) &&
           updates_by_hand(tree, node, (struct interval){run->end_ns, round->end_ns});
}

/* A training step is the innermost round that updates the model, unless that is only a part. */
static bool contains_training(const struct tree *tree, const struct node *node)
{
    unsigned update = node->holds & KIND(PLACE_OPTIMIZER) ? KIND(PLACE_OPTIMIZER) : TRAINING;
    const struct node *inner = inner_rounds(node, update);

    /* Gradients that no optimizer applies, as in an attack on a batch, are a part of its step. */
    if (inner && update == TRAINING && node_takes_batches(node) && !node_takes_batches(inner))
        return false;
    if (inner && update == TRAINING && only_accumulates(tree, node, inner))
        return false;
    if (!inner) {
        size_t updates = 0;
        for (const struct stay *stay = node->first_work; !updates && stay < stays_end(node); stay++)
            updates = stay_count(stay, KIND(PLACE_OPTIMIZER));
        return updates > MOST_UPDATES_IN_A_STEP;
    }
    bool only_repeats = node_is_unnumbered(inner);
    bool only_updates = !(inner->holds & (INFERENCE | KIND(PLACE_BACKWARD))) &&
                        node->holds & (INFERENCE | KIND(PLACE_BACKWARD));
    bool is_epoch = text_says(node->place->name, "epoch*") && node_takes_batches(inner);
    return is_epoch || !(only_updates || does_own_work(node, inner, only_repeats));
}

static bool uploads_input(const struct tree *tree, const struct stay *round)
{
    vec_for_starting (launch, &tree->process->launches, round)
        if (gpu_op_is_upload(launch->op) && launch->op->shape->bytes >= SMALLEST_INPUT_BYTES)
            return true;
    return false;
}

static size_t count_model_loops(const struct node *node)
{
    size_t count = 0;

    for_each_child (child, node)
        if (child->place->kind == PLACE_LOOP)
            count += (child->holds & INFERENCE) != 0;
        else if (child->place->kind == PLACE_CALL)
            count += count_model_loops(child);
    return count;
}

/* Whether a loop that works, and is not named as an evaluation, runs in that stay of the node. */
static bool runs_a_loop(const struct node *node, const struct stay *stay)
{
    for_each_child (child, node)
        if (!is_ruled_out(child) && !node_evaluates(child) &&
            (child->place->kind == PLACE_ROUND ? stays_begin_in(&child->stays, INTERVAL_OF(stay))
                                               : runs_a_loop(child, stay)))
            return true;
    return false;
}

static bool begins_by_waiting(const struct stay *round)
{
    return stay_awake(round, true).start_ns > round->start_ns + SHORTEST_WAIT_FOR_A_JOB;
}

/* Whether it is named as a job, or one of its first two rounds waits for one or needs no loop. */
static bool stands_alone(const struct tree *tree, const struct node *rounds,
                         const struct node *inner)
{
    const struct stay *first = rounds->first_work;

    if (text_says(rounds->place->name, "prompt question request"))
        return true;
    for (const struct stay *round = first; round < first + 2 && round < stays_end(rounds);
         round++) {
        struct stay own = *round;
        size_t next = vec_first_from(&inner->stays, round->start_ns);
        if (next < inner->stays.count)
            own.end_ns = min64(own.end_ns, inner->stays.items[next].start_ns);
        /* If the inner rounds wait too, the outer one only connects to their source. */
        if (node_may_await_jobs(rounds) && begins_by_waiting(round) &&
            !begins_by_waiting(inner->first_work + (inner->first_work + 1 < stays_end(inner))))
            return true;
        if (!runs_a_loop(rounds, round) && !COVERED(&tree->process->holes, round) &&
            (rounds->holds & INFERENCE ? stay_count(&own, INFERENCE) : stay_works(tree, &own)))
            return true;
    }
    return false;
}

/* Elsewhere a step is the outermost round, with its tokens or iterations inside. */
static bool contains_steps(const struct tree *tree, const struct node *node)
{
    const struct node *inner = inner_rounds(node, 0);

    if (!inner || !inner->first_work ||
        (node->place->kind == PLACE_ROUND && stands_alone(tree, node, inner)))
        return false;
    if (text_says(node->place->name, "epoch* ep fold trial seed") ||
        (node->place->kind == PLACE_ROUND && node_takes_batches(inner)))
        return true;
    if (count_model_loops(node) > 1 && (node_is_unnumbered(inner) || node_says(inner, "warm*")))
        return true; /* a benchmark, which warms up and then measures */

    /* The first two rounds load and search, which uploads and waits too. */
    const struct stay *third = inner->first_work + 2;
    if (third >= stays_end(inner) || third->end_ns > node->first_work->end_ns)
        return false;

    /*
     * A round that the author waits for stands by itself. So does one with an input of its own,
     * unless it is a piece of a batch, or follows up what a model found in a picture.
     */
    struct stay before = *node->first_work;
    before.end_ns = inner->first_work->start_ns;
    return thread_has_call(third->thread, CALL_DEVICE_SYNC, INTERVAL_OF(third)) ||
           (uploads_input(tree, third) && !stay_count(&before, INFERENCE | KIND(PLACE_BATCH)));
}

static bool awaited_a_request(const struct process *process, const struct stay *call)
{
    struct interval before = {call->start_ns - 50 * MILLISECONDS, call->start_ns};
    const struct thread *thread = process_thread(process, process->pid);
    int64_t polled_ns = 0;

    if (thread)
        vec_for_overlapping (sample, &thread->samples, &before)
            polled_ns += sample->state == STATE_POLL ? OVERLAP(sample, &before) : 0;
    return polled_ns * 2 > DURATION(&before);
}

/* Threads or tasks that were all started before any work ended are workers, not requests. */
static bool all_began_before(const struct node *node, const struct stay *work)
{
    return vec_last(&node->stays)->start_ns < work->end_ns;
}

static bool is_called_back(const struct node *node)
{
    return node->place->flags & PLACE_FROM_LIBRARY && strcmp(node->place->name, "<module>") != 0;
}

static bool is_handler(const struct tree *tree, const struct node *node)
{
    if (!is_called_back(node))
        return false;
    if (node->stays.count == 1)
        return awaited_a_request(tree->process, node->first_work);

    const struct node *inner = inner_rounds(node, 0);
    return node->place->kind == PLACE_TASK || !inner || !inner->first_work ||
           !all_began_before(node, inner->first_work);
}

/* Whether the node's own stays are steps, whatever repeats inside them. */
static bool is_series(const struct tree *tree, const struct node *node)
{
    enum place_kind kind = node->place->kind;

    if (!node->first_work)
        return false;
    if (kind == PLACE_ROUND) {
        bool ran_once = node->stays.count == 1 && node->parent->stays.count;
        /* The tracer stops following a loop that stays this fast. */
        bool too_fast = stays_usual_ns(tree, node->first_work, stays_end(node)) < BRIEFEST_STEP &&
                        node->stays.count >= MOST_BRIEF_ROUNDS;
        if (ran_once || too_fast)
            return false;
        return node->holds & TRAINING ? !contains_training(tree, node)
                                      : !contains_steps(tree, node);
    }
    /* A pipeline that is given a whole data set goes through it in batches. */
    return (kind == PLACE_REQUEST && !(node->holds & KIND(PLACE_BATCH))) ||
           (!(node->holds & TRAINING) && is_handler(tree, node) &&
            ((node->stays.count > 1 && awaited_a_request(tree->process, node->first_work)) ||
             !contains_steps(tree, node)));
}

/* Several calls of one function or model, written out one after another. */
static bool is_called_again(const struct node *node)
{
    size_t models = 0;

    /* It may run over a model's parameters. */
    if (node_is_generator_expression(node) && !(node->holds & INFERENCE))
        return false;
    /* Several modules under one caller are the layers of a model that was called by `forward`. */
    for_each_child (sibling, node->parent)
        models += sibling->place->kind == PLACE_MODEL;
    return node->first_work && node->stays.count > 1 && !(node->holds & TRAINING) &&
           (node->place->kind == PLACE_CALL || (node->place->kind == PLACE_MODEL && models == 1));
}

int64_t stays_usual_ns(const struct tree *tree, const struct stay *first, const struct stay *end)
{
    int64_t values[FIRST_FEW];
    size_t count = 0;

    for (; first < end && count < FIRST_FEW; first++)
        values[count++] = DURATION(first) - COVERED(&tree->compiles, first);
    return median64(values, count);
}

/* JAX has no module to call, but it compiles a model by running the user's functions. */
static bool compiles_users_code(const struct tree *tree, const struct stay *stay)
{
    vec_for_starting (visit, &stay->thread->visits, stay)
        if (visit->place->kind == PLACE_CALL && intervals_contain(&tree->compiles, visit->start_ns))
            return true;
    return false;
}

struct series series_of(const struct tree *tree, const struct node *node)
{
    const struct stay *first = node->first_work ? node->first_work : node->stays.items;
    struct series series = {first->start_ns, node,
                            .round_ns = stays_usual_ns(tree, first, stays_end(node)),
                            .is_handler = node->place->flags & PLACE_FROM_LIBRARY};

    if (node->holds & TRAINING)
        series.evidence = TRAINS_A_MODEL;
    else if (node->holds & INFERENCE || compiles_users_code(tree, first))
        series.evidence = RUNS_A_MODEL;
    series_count_stays(tree, &series);
    for (; node; node = node->parent) {
        if (!series.open_around && !node->stays.count)
            series.open_around = node;
        series.evaluates |= node_evaluates(node);
        series.warms_up |= node_says(node, "warm*");
    }
    return series;
}

static void find_beneath(const struct tree *tree, const struct node *node,
                         struct series_list *found)
{
    for_each_child (child, node) {
        if (is_ruled_out(child))
            continue;
        size_t before = found->count;
        bool is_own = is_series(tree, child);
        if (!is_own)
            find_beneath(tree, child, found);

        /* A function is a better step than the bare call of a model or pipeline inside it. */
        const struct place *only = found->count == before + 1 ? vec_last(found)->node->place : NULL;
        bool wraps = found->count == before || (only && KIND(only->kind) & INFERENCE);
        if (is_own || (wraps && is_called_again(child))) {
            found->count = before;
            vec_push(found, series_of(tree, child));
        }
    }
}

void series_find(const struct tree *tree, struct series_list *found)
{
    find_beneath(tree, tree->nodes.items, found);
    vec_sort(found, time_compare);
}

/* One that waits for the work has begun before that does, and lasts to about its end. */
static const struct stay *stay_around(const struct node *node, const struct stay *work)
{
    int64_t begun_ns = stay_work(work).start_ns;
    int64_t ending_ns = max64(begun_ns, work->end_ns - DURATION(work) / 10);

    for (size_t i = vec_first_from(&node->stays, begun_ns); i-- > 0;)
        if (node->stays.items[i].end_ns >= ending_ns)
            return &node->stays.items[i];
    return NULL;
}

const struct node *series_handler(const struct tree *tree, const struct series *work)
{
    const struct node *source = work->node, *best = NULL;
    int64_t best_ns = INT64_MAX;

    if (work->evidence == TRAINS_A_MODEL ||
        (!work->is_handler && !source->may_suspend && !(source->place->flags & PLACE_OPEN_ENDED)))
        return NULL;
    /* The first few may be a warm-up, which no request asked for. */
    for (const struct stay *unit = source->first_work;
         !best && unit < stays_end(source) && unit < source->first_work + FIRST_FEW; unit++) {
        vec_for_each (node, &tree->nodes) {
            bool may_wait = node->place->kind == PLACE_TASK || is_called_back(node);
            const struct stay *around = may_wait && node != source ? stay_around(node, unit) : NULL;
            if (!around || node->works || DURATION(around) >= best_ns)
                continue;
            bool holds_one = (unit == source->first_work || unit[-1].end_ns < around->start_ns) &&
                             (unit + 1 == stays_end(source) || unit[1].end_ns > around->end_ns);
            if (holds_one || !all_began_before(node, unit)) {
                best = node;
                best_ns = DURATION(around);
            }
        }
    }
    return best;
}

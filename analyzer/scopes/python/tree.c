#include "scopes/python/tree.h"

#include "timeline/waits.h"

size_t stay_count(const struct stay *stay, uint64_t kinds)
{
    size_t count = 0;

    vec_for_starting (visit, &stay->thread->visits, stay)
        count += (KIND(visit->place->kind) & kinds) != 0;
    return count;
}

bool stays_begin_in(const struct stays *stays, struct interval window)
{
    return vec_count_starting(stays, &window) > 0;
}

bool tree_sees_launches(const struct tree *tree, const struct stay *stay)
{
    return tree->uses_gpu && DETAIL_IN(tree->process, stay) == DETAIL_FULL;
}

bool stay_works(const struct tree *tree, const struct stay *stay)
{
    const struct process *process = tree->process;
    bool all_seen = tree_sees_launches(tree, stay);

    vec_for_starting (call, &stay->thread->calls, stay)
        if (call_kind_is_launch(call->kind) || (!all_seen && call_kind_is_sync(call->kind)))
            return true;
    if (all_seen)
        return COVERED(&tree->helpers_launching, stay);
    return stay_count(stay, INFERENCE | TRAINING) ||
           thread_has_span(stay->thread, SPAN_COMPILE, INTERVAL_OF(stay)) ||
           vec_count_starting(&process->launch_counts, stay);
}

static void gather_stays(struct tree *tree, const struct thread *thread)
{
    vec_for_each (visit, &thread->visits)
        if (visit->end_ns <= tree->process->end_ns)
            vec_push(&tree->nodes.items[visit->place->index + 1].stays,
                     (struct stay){visit->start_ns, visit->end_ns, visit->number, thread});
    if (!thread->visits.count && tree->process->places.count)
        vec_for_each (call, &thread->calls)
            if (call_kind_is_launch(call->kind))
                intervals_add(&tree->helpers_launching, call->start_ns, call->end_ns);
}

/* A loop over the results of a call seems to work in its first round, where that call is made. */
static bool works_only_in_header(const struct tree *tree, const struct node *node)
{
    bool has_later_rounds = false;

    if (node->place->kind != PLACE_ROUND || node->place->flags & PLACE_OPEN_ENDED)
        return false;
    vec_for_each (stay, &node->stays) {
        if (stay == node->stays.items || stay[-1].end_ns != stay->start_ns)
            continue;
        if (stay_works(tree, stay))
            return false;
        has_later_rounds = true;
    }
    return has_later_rounds && node->holds & INFERENCE;
}

/* One loop over batches may train in some runs and only evaluate in others. */
static void set_evaluations_aside(struct node *node)
{
    size_t kept = 0;

    if (node->place->kind != PLACE_ROUND || !(node->holds & TRAINING) || !node_takes_batches(node))
        return;
    vec_for_each (stay, &node->stays) {
        bool run_trains = kept && node->stays.items[kept - 1].end_ns == stay->start_ns;
        if (run_trains || stay_count(stay, TRAINING) || !stay_count(stay, INFERENCE) ||
            COVERED(&stay->thread->process->holes, stay))
            node->stays.items[kept++] = *stay;
        else
            vec_push(&node->evaluations, *stay);
    }
    node->stays.count = kept;
}

/* Its children have been weighed. What a task did itself shows only in them. */
static void weigh(const struct tree *tree, struct node *node)
{
    vec_order(&node->stays, interval_compare);
    /* A place exists only once it has been entered, if not here then in a hole. */
    node->holds |= node->stays.count || tree->process->holes.count ? KIND(node->place->kind) : 0;
    set_evaluations_aside(node);
    vec_for_each (stay, &node->stays)
        if (!node->first_work && (node->works || !node->may_suspend) && stay_works(tree, stay))
            node->first_work = stay;
    node->works |= node->first_work != NULL;
    if (node->first_work && works_only_in_header(tree, node))
        node->first_work = NULL;
    node->parent->works |= node->works;
    node->parent->holds |= node->holds;
    node->next_sibling = node->parent->first_child;
    node->parent->first_child = node;
}

/* A model's loops may also run outside the compiler, as when Flax draws the first weights. */
static void find_traced(struct tree *tree)
{
    AUTO_FREE VEC(const char *) loop_sites = {0};

    vec_for_each (node, &tree->nodes) {
        node->is_traced =
            node->stays.count && intervals_contain(&tree->compiles, node->stays.items->start_ns);
        if (node->is_traced && node->place->kind == PLACE_LOOP)
            vec_push(&loop_sites, node->place->site);
    }
    vec_for_each (node, &tree->nodes)
        if (node->place->kind == PLACE_LOOP)
            vec_for_each (site, &loop_sites)
                node->is_traced |= node->place->site == *site;
}

struct tree tree_build(const struct process *process)
{
    static const struct place top = {NULL, PLACE_CALL, 0, "", "", ""};
    struct tree tree = {process, process_uses_gpu(process)};

    vec_push(&tree.nodes, (struct node){&top});
    vec_for_each (place, &process->places)
        vec_push(&tree.nodes, (struct node){place});
    for (struct node *node = tree.nodes.items + 1; node <= vec_last(&tree.nodes); node++) {
        const struct place *place = node->place;
        node->parent = &tree.nodes.items[place->parent ? place->parent->index + 1 : 0];
        bool is_loop = place->kind == PLACE_LOOP || place->kind == PLACE_ROUND;
        node->may_suspend = place->kind == PLACE_TASK || (is_loop && node->parent->may_suspend);
    }
    vec_for_each (thread, &process->threads)
        gather_stays(&tree, thread);
    tree.compiles = process_span_times(process, KIND(SPAN_COMPILE));
    intervals_merge(&tree.helpers_launching);
    for (struct node *node = vec_last(&tree.nodes); node > tree.nodes.items; node--)
        weigh(&tree, node);
    find_traced(&tree);
    return tree;
}

void tree_free(struct tree *tree)
{
    vec_for_each (node, &tree->nodes) {
        vec_free(&node->stays);
        vec_free(&node->evaluations);
    }
    vec_free(&tree->nodes);
    vec_free(&tree->compiles);
    vec_free(&tree->helpers_launching);
}

bool node_is_beneath(const struct node *node, const struct node *ancestor)
{
    return node->parent && (node->parent == ancestor || node_is_beneath(node->parent, ancestor));
}

bool node_says(const struct node *node, const char *words)
{
    /* A method's class says little about the method. */
    const char *method = strrchr(node->place->name, '.');

    return text_says(method ? method : node->place->name, words) ||
           text_says(node->place->detail, words);
}

bool node_evaluates(const struct node *node)
{
    enum place_kind kind = node->place->kind;

    return kind == PLACE_EVALUATION ||
           (kind != PLACE_MODEL && node_says(node, "eval* valid* val test testloader valloader"));
}

bool node_takes_batches(const struct node *rounds)
{
    return rounds->holds & KIND(PLACE_BATCH) || text_says(rounds->place->name, "batch") ||
           text_says(rounds->place->detail, "batch batches loader dataloader");
}

struct interval stay_work(const struct stay *stay)
{
    struct interval work = {stay->end_ns, stay->start_ns};

    vec_for_starting (call, &stay->thread->calls, stay)
        work = (struct interval){min64(work.start_ns, call->start_ns), call->end_ns};
    vec_for_starting (visit, &stay->thread->visits, stay)
        if (KIND(visit->place->kind) & (INFERENCE | KIND(PLACE_BATCH)))
            work = HULL(&work, visit);
    return work;
}

struct interval stay_awake(const struct stay *round, bool serves)
{
    struct interval work = stay_work(round), awake = INTERVAL_OF(round);

    if (DURATION(&work) < 0)
        return awake;
    vec_for_overlapping (sample, &round->thread->samples, round) {
        if (OVERLAP(sample, round) < SHORTEST_IDLE ||
            thread_span_at(round->thread, SPAN_IMPORT, sample->start_ns) ||
            thread_span_at(round->thread, SPAN_COMPILE, sample->start_ns))
            continue;
        int64_t middle_ns = max64(sample->start_ns, round->start_ns) + OVERLAP(sample, round) / 2;
        if (middle_ns < work.start_ns &&
            (serves ? state_is_idle(sample->state) : sample->state == STATE_SLEEP))
            awake.start_ns = min64(sample->end_ns, work.start_ns);
        else if (middle_ns > work.end_ns && sample->state == STATE_SLEEP)
            awake.end_ns = min64(awake.end_ns, max64(sample->start_ns, work.end_ns));
    }
    return awake;
}

bool node_may_await_jobs(const struct node *rounds)
{
    return rounds->place->flags & PLACE_OPEN_ENDED ||
           text_says(rounds->place->detail, "stdin iter queue sock* consumer");
}

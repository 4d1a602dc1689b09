#include "scopes/python/chores.h"

struct hunt {
    const struct tree *tree;
    const struct series_list *chosen;
    const struct thread *thread;
    struct scope_list found;
};

static bool runs_batches_in_a_library(const struct node *call)
{
    unsigned own = 0;

    for_each_child (child, call)
        own |= child->stays.count > call->stays.count ? KIND(child->place->kind) : 0;
    return own & KIND(PLACE_BATCH) && own & INFERENCE;
}

/* SCOPE_STEP if it is no chore. */
static enum scope_kind chore_kind(const struct tree *tree, const struct node *node)
{
    enum place_kind kind = node->place->kind;
    bool program_trains = tree->nodes.items->holds & TRAINING;

    if (kind == PLACE_CHECKPOINT || (kind == PLACE_CALL && node_says(node, "checkpoint* ckpt") &&
                                     node_says(node, "save write dump store")))
        return SCOPE_CHECKPOINT;
    if (kind == PLACE_ROUND || !node->works || node->holds & TRAINING)
        return SCOPE_STEP;
    /* In a program that trains, a model that runs again and again without learning is on trial. */
    bool repeats = kind == PLACE_LOOP || kind == PLACE_REQUEST ||
                   node_is_generator_expression(node) || runs_batches_in_a_library(node);
    bool only_infers = node->holds & INFERENCE && repeats;
    return node_evaluates(node) || (program_trains && only_infers) ? SCOPE_EVALUATION : SCOPE_STEP;
}

/* What the first two steps both do is a part of a step, such as a rollout or saving a result. */
static bool is_routine(const struct node *node, const struct node *steps)
{
    const struct stay *first = steps->first_work;

    if (!first || (node_evaluates(node) && node->holds & KIND(PLACE_LOOP)))
        return false;
    if (first == vec_last(&steps->stays))
        return node->place->kind != PLACE_CHECKPOINT &&
               stays_begin_in(&node->stays, INTERVAL_OF(first));
    return stays_begin_in(&node->stays, INTERVAL_OF(first)) &&
           stays_begin_in(&node->stays, INTERVAL_OF(first + 1));
}

static void mark_routine(struct tree *tree, const struct node *node, const struct node *steps)
{
    tree->nodes.items[node - tree->nodes.items].is_routine =
        chore_kind(tree, node) != SCOPE_STEP && is_routine(node, steps);
    for_each_child (child, node)
        mark_routine(tree, child, steps);
}

void chores_mark_routine(struct tree *tree, const struct node *steps)
{
    for_each_child (child, steps)
        mark_routine(tree, child, steps);
}

static void add_chores(struct hunt *hunt, const struct place *place, const struct stays *stays,
                       enum scope_kind kind)
{
    bool is_loop = place->kind == PLACE_LOOP || place->kind == PLACE_ROUND;

    vec_for_each (stay, stays)
        if (stay->thread == hunt->thread)
            vec_push(&hunt->found,
                     (struct scope){stay->start_ns, stay->end_ns, kind,
                                    .name = is_loop ? "" : place->name, place->site, stay->thread});
}

static void look_beneath(struct hunt *hunt, const struct node *parent)
{
    for_each_child (node, parent) {
        enum scope_kind kind = chore_kind(hunt->tree, node);
        vec_for_each (series, hunt->chosen)
            if (series->node == node || node_is_beneath(series->node, node) || node->is_routine)
                kind = SCOPE_STEP;
        add_chores(hunt, node->place, &node->evaluations, SCOPE_EVALUATION);
        if (kind == SCOPE_STEP)
            look_beneath(hunt, node);
        else
            add_chores(hunt, node->place, &node->stays, kind);
    }
}

struct scope_list chores_find(const struct tree *tree, const struct series_list *chosen,
                              const struct thread *thread)
{
    struct hunt hunt = {tree, chosen, thread};

    look_beneath(&hunt, tree->nodes.items);
    vec_order(&hunt.found, interval_compare);
    return hunt.found;
}

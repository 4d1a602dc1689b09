/* The places that Python was seen in, each with its stays and with what ran beneath it. */
#ifndef COLDSPOT_SCOPES_PYTHON_TREE_H
#define COLDSPOT_SCOPES_PYTHON_TREE_H

#include "base/text.h"
#include "timeline/lookup.h"

/* Sets of place kinds. */
#define INFERENCE (KIND(PLACE_MODEL) | KIND(PLACE_REQUEST))
#define TRAINING (KIND(PLACE_BACKWARD) | KIND(PLACE_OPTIMIZER))

struct stay {
    int64_t start_ns, end_ns, number;
    const struct thread *thread;
};

NAMED_VEC(stays, struct stay);

struct node {
    const struct place *place; /* the root's is an empty call */
    struct node *parent, *first_child, *next_sibling;
    struct stays stays;            /* in order of their starts */
    struct stays evaluations;      /* rounds of a training loop that ran only to evaluate */
    const struct stay *first_work; /* the first that works, or NULL */
    unsigned holds;                /* the kinds that were visited here and beneath */
    bool works;                    /* it or something beneath it has a stay that works */
    bool may_suspend;              /* other tasks run during its stays */
    bool is_traced;                /* a compiler ran it, or ran this loop under another caller */
    bool is_routine;               /* it looks like a chore, but is a part of every step */
};

/* As in `for _ in range(3)`. */
static inline bool node_is_unnumbered(const struct node *node)
{
    return text_is(node->place->name, "_");
}

/* Its turns are recorded as calls, without the names of what it runs over. */
static inline bool node_is_generator_expression(const struct node *node)
{
    return text_says(node->place->name, "genexpr");
}

#define for_each_child(child, outer)                                 \
    for (const struct node *(child) = (outer)->first_child; (child); \
         (child) = (child)->next_sibling)

struct tree {
    const struct process *process;
    bool uses_gpu;
    VEC(struct node) nodes; /* the root, and then one for each place */
    struct intervals compiles;
    struct intervals helpers_launching; /* threads that run none of the user's code */
};

struct tree tree_build(const struct process *process);
void tree_free(struct tree *tree);

bool tree_sees_launches(const struct tree *tree, const struct stay *stay);

/* Whether it gave the GPU a kernel to run. Without a GPU, whether it ran or compiled a model. */
bool stay_works(const struct tree *tree, const struct stay *stay);

/* How many visits of these kinds begin inside it, on its thread. */
size_t stay_count(const struct stay *stay, uint64_t kinds);

/* Whether any of the stays begins inside the window. */
bool stays_begin_in(const struct stays *stays, struct interval window);

bool node_is_beneath(const struct node *node, const struct node *ancestor);

/* The same of the place's name, and of what a loop runs over. */
bool node_says(const struct node *node, const char *words);

/* Whether the author's names, or a framework's mark, call it an evaluation. */
bool node_evaluates(const struct node *node);

bool node_takes_batches(const struct node *rounds);

/* From its first sign of work to its last. Without any, it ends before it starts. */
struct interval stay_work(const struct stay *stay);

/* The round without a sleep before or after its work. If it serves, any wait before it counts. */
struct interval stay_awake(const struct stay *round, bool serves);

bool node_may_await_jobs(const struct node *rounds);

#endif

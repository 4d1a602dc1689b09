/* The scopes that a thread has open, outermost first. A scope is recorded when it closes. */
#ifndef COLDSPOT_PYTHON_SCOPE_STACK_H
#define COLDSPOT_PYTHON_SCOPE_STACK_H

#include <stddef.h>
#include <sys/queue.h>

#include "core/system.h"
#include "python/places.h"

/* Nothing this brief is a step, and following it costs a noticeable share of it. */
#define BRIEF_SCOPE_NS (20 * MICROSECOND)

enum {
    MAX_OPEN_SCOPES = 96
};

struct open_scope {
    const struct subject *subject;
    int64_t start_ns, number;
    uint32_t place;  /* 0: it is followed but not recorded */
    bool in_round;   /* it lies in a round of some loop */
    bool is_first;   /* at its place */
    bool body_began; /* of a round: the loop did not end in its header */
};

struct scope_stack {
    struct open_scope scopes[MAX_OPEN_SCOPES];
    size_t depth;
    /* While this function runs, nothing inside it is followed. */
    const struct subject *hiding;
    size_t hiding_calls;
    int64_t latest_mark_ns;
    int32_t tid;
    bool is_awaiting; /* coroutines that await each other yield in turn, the innermost first */
    LIST_ENTRY(scope_stack) among_all;
};

/* Grows by one in each forked child, where places from before mean nothing. */
unsigned scope_stacks_generation(void);

/* The calling thread's. NULL if memory ran out. */
struct scope_stack *scope_stack(void);

/*
 * Opens a scope at the place of `shown`, which is `subject` or a copy with a name of its own.
 * `more_flags` may be NULL, and is asked only about a new place. The stack must have room.
 */
struct open_scope *scope_open(struct scope_stack *stack, const struct subject *subject,
                              const struct subject *shown, unsigned (*more_flags)(void),
                              int64_t now);

void scope_record(const struct open_scope *scope, int64_t end_ns);

/* Records every thread's scopes that have long been open: see SPOOL_LONG_OPEN_NS. */
void scopes_list_open(int64_t now);

/* A forked child has only the calling thread. */
void scope_stacks_after_fork_in_child(void);

/* Whether there is room for one of the user's scopes. The last of it is kept for marks. */
static inline bool scope_fits(const struct scope_stack *stack)
{
    return stack->depth < MAX_OPEN_SCOPES - 8;
}

/* Whether a scope that ends now was too brief for a step, or quick and nothing to do with a GPU. */
bool scope_is_trifle(const struct scope_stack *stack, const struct open_scope *scope, int64_t now);

/* The innermost open scope of that subject, or NULL. */
struct open_scope *scope_find(struct scope_stack *stack, const struct subject *subject);

/* Notes that a function starts. Returns whether it is hidden inside another. */
bool scope_start_is_hidden(struct scope_stack *stack, const struct subject *function);

/* The same for a function's end. The end of the one that hides the others is not hidden. */
bool scope_end_is_hidden(struct scope_stack *stack, const struct subject *function);

/* Hides all that this call of the function does. */
void scope_hide_inside(struct scope_stack *stack, const struct subject *function);

/* Whether a mark stands for one piece of work, whose parts are never steps. */
static inline bool mark_hides_inside(enum place_kind kind)
{
    return kind == PLACE_MODEL || kind == PLACE_BACKWARD || kind == PLACE_OPTIMIZER ||
           kind == PLACE_BATCH || kind == PLACE_CHECKPOINT;
}

#endif

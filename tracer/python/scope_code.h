/* What is known about a code object that is followed. It lives and dies with that object. */
#ifndef COLDSPOT_PYTHON_SCOPE_CODE_H
#define COLDSPOT_PYTHON_SCOPE_CODE_H

#include "python/api.h"
#include "python/scope_stack.h"

/* Counts the visits that cannot be steps. Code that makes little else is left to run freely. */
struct heat {
    int trifles;
    bool hot;
};

/* As loops.py finds it. */
struct loop {
    struct subject whole, round;
    int first_line, body_line, last_line; /* no body_line: it is all header, as a comprehension */
    int heads[2];                         /* the offsets that its rounds jump back to */
    bool holds_loops, counter_is_global;
    bool tests_last; /* its test comes before the jump back, and belongs to the next round */
    char *counter;   /* the variable that numbers its rounds, or "" */
    struct heat heat;
};

struct followed_code {
    struct subject function; /* a call, a task or a mark */
    struct heat heat;
    PyObject *line_hooks; /* as reads.py finds them, less those that have run */
    size_t loop_count;
    struct loop loops[];
};

static inline bool code_is_users(const struct followed_code *code)
{
    return *code->function.site; /* a mark has none */
}

/*
 * Once. `describe` is scopes.describe; library code is shown to it only if `names` has its name.
 * `calls` is needs.first_calls.
 */
bool followed_code_start(PyObject *describe, PyObject *names, PyObject *calls);

/* NULL unless it is followed. */
struct followed_code *followed_code_of(PyObject *code);

/* Decides about new code. NULL if it is not to be followed, or with the program's own exception. */
struct followed_code *followed_code_adopt(PyObject *code);

/* Runs the line's hook, the first time. False with the program's own exception. */
bool followed_code_reach(const struct followed_code *code, PyObject *line);

void heat_add(struct heat *heat, bool is_trifle);

#endif

#include "python/scope_loops.h"

#include "schema/spool.h"

/* The loop whose run that scope is, or NULL. Its current round is the next scope. */
static struct loop *loop_of(struct followed_code *code, const struct open_scope *scope)
{
    for (size_t i = 0; i < code->loop_count; i++)
        if (scope->subject == &code->loops[i].whole)
            return &code->loops[i];
    return NULL;
}

struct open_scope *loops_top(struct scope_stack *stack, struct open_scope *call,
                             struct followed_code *code)
{
    struct open_scope *top = call + 1;
    while (top < stack->scopes + stack->depth && loop_of(code, top))
        top += 2;
    return top;
}

static void end_round(struct scope_stack *stack, struct open_scope *run, struct loop *loop,
                      int64_t now)
{
    scope_record(run + 1, now);
    heat_add(&loop->heat, scope_is_trifle(stack, run + 1, now));
    run->number++;
}

static void begin_next_round(struct scope_stack *stack, struct open_scope *run, struct loop *loop)
{
    int64_t now = clock_now();
    end_round(stack, run, loop, now);
    run[1].start_ns = now;
    run[1].number = run->number;
    run[1].body_began = false;
}

static void end_run(struct scope_stack *stack, struct open_scope *run, struct loop *loop,
                    bool raised)
{
    int64_t now = clock_now();
    /* An exception makes no step of a round, unless it ends a hang, as Ctrl-C or a timeout does. */
    if (run[1].body_began && (!raised || now - run[1].start_ns >= SPOOL_LONG_OPEN_NS))
        end_round(stack, run, loop, now);
    if (run->number)
        scope_record(run, now);
    stack->depth -= 2;
}

/* Ends the loops that do not hold the line, and returns the innermost one left, or `call`. */
static struct open_scope *leave_for(struct scope_stack *stack, struct open_scope *call,
                                    struct followed_code *code, int line, bool raised)
{
    /* Anything above them is left from callees that turned hot before they returned. */
    stack->depth = (size_t)(loops_top(stack, call, code) - stack->scopes);
    for (;;) {
        struct open_scope *top = stack->scopes + stack->depth;
        struct open_scope *run = top == call + 1 ? call : top - 2;
        struct loop *loop = loop_of(code, run);
        if (!loop || (line >= loop->first_line && line <= loop->last_line))
            return run;
        end_run(stack, run, loop, raised);
    }
}

static void read_counter(const struct loop *loop, struct open_scope *round)
{
    PyObject *value;
    if (loop->counter_is_global)
        Py_IncRef(value = PyDict_GetItemString(PyEval_GetGlobals(), loop->counter));
    else
        value = PyFrame_GetVarString(PyEval_GetFrame(), loop->counter);
    /* Converting anything else would run the program's code. */
    PyObject *type = value ? PyObject_Type(value) : NULL;
    if (type == &PyLong_Type)
        round->number = PyLong_AsLong(value);
    Py_DecRef(type);
    Py_DecRef(value);
    PyErr_Clear();
}

/* Between a leaf loop's first line of body and its end, no line says anything new. */
static bool line_matters(const struct followed_code *code, int line)
{
    bool follows_a_loop = false;
    for (const struct loop *loop = code->loops; loop < code->loops + code->loop_count; loop++) {
        if (line >= loop->first_line && line <= loop->last_line &&
            (loop->heat.hot || !loop->holds_loops))
            return !loop->heat.hot && (line == loop->first_line || line == loop->body_line);
        follows_a_loop |= line >= loop->first_line;
    }
    return follows_a_loop;
}

bool loops_on_line(struct scope_stack *stack, struct open_scope *call, struct followed_code *code,
                   int line)
{
    if (!call)
        return line_matters(code, line);
    struct open_scope *run = leave_for(stack, call, code, line, false);
    struct loop *current = loop_of(code, run);
    if (current && current->tests_last && line < current->body_line && run[1].body_began)
        begin_next_round(stack, run, current);
    if (current && line == current->body_line && !run[1].body_began) {
        run[1].body_began = true;
        if (*current->counter)
            read_counter(current, run + 1);
    }
    for (const struct loop *loop = code->loops; loop < code->loops + code->loop_count; loop++) {
        if (line != loop->first_line || loop == current || loop->heat.hot || !scope_fits(stack))
            continue;
        int64_t now = clock_now();
        scope_open(stack, &loop->whole, &loop->whole, NULL, now);
        scope_open(stack, &loop->round, &loop->round, NULL, now);
    }
    return line_matters(code, line);
}

bool loops_on_jump(struct scope_stack *stack, struct open_scope *call, struct followed_code *code,
                   int from, int to)
{
    struct loop *loop = code->loops, *end = loop + code->loop_count;
    while (loop < end && to != loop->heads[0] && to != loop->heads[1])
        loop++;
    if (loop == end || from < to)
        return false;
    struct open_scope *run = call ? leave_for(stack, call, code, loop->first_line, false) : NULL;
    if (run && run->subject == &loop->whole) {
        if (!loop->tests_last || !loop->body_line || run[1].body_began)
            begin_next_round(stack, run, loop);
        /* The test has passed, and no line will say that the body begins. */
        if (loop->tests_last && !loop->body_line)
            run[1].body_began = true;
        if (loop->heat.hot)
            end_run(stack, run, loop, false);
    } else {
        heat_add(&loop->heat, true);
    }
    return !loop->heat.hot;
}

void loops_note_return(struct scope_stack *stack)
{
    struct open_scope *run = stack->depth >= 2 ? &stack->scopes[stack->depth - 2] : NULL;
    if (!run || run->subject->kind != PLACE_LOOP || run->subject->flags & PLACE_OPEN_ENDED ||
        run->number || run[1].body_began)
        return;
    const struct loop *loop = NULL;
    PyObject *frame = PyFrame_GetBack(PyEval_GetFrame());
    while (frame && !loop) {
        PyObject *code = PyFrame_GetCode(frame), *caller = PyFrame_GetBack(frame);
        struct followed_code *followed = followed_code_of(code);
        loop = followed ? loop_of(followed, run) : NULL;
        /* The last instruction before the head starts a loader, which is the first round's. */
        if (loop && PyFrame_GetLasti(frame) < loop->heads[0] - (int)sizeof(uint16_t))
            run->start_ns = run[1].start_ns = clock_now();
        Py_DecRef(code);
        Py_DecRef(frame);
        frame = caller;
    }
    Py_DecRef(frame);
    PyErr_Clear();
}

void loops_end(struct scope_stack *stack, struct open_scope *call, struct followed_code *code,
               bool raised)
{
    leave_for(stack, call, code, 0, raised);
}

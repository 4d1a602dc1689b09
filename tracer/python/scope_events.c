/*
 * The callbacks for sys.monitoring. They are in C so that they are cheap, add no frame, and give
 * neither signal handlers nor torch.compile any Python code to run in.
 */
#include "python/scope_events.h"

#include <stdio.h>

#include "core/record.h"
#include "cuda/detail.h"
#include "frames/source.h"
#include "python/scope_loops.h"

/* Inside a round, a briefer call is neither a step nor a chore between steps. */
#define BRIEF_INNER_CALL_NS (200 * MICROSECOND)
/* A server's streams wait less than this for each token, and are many. */
#define LONG_AWAIT_NS (100 * MILLISECOND)

#define CALLBACK(name) static PyObject *name(PyObject *module, PyObject *const *event, ssize_t size)

/* The scopes of a suspended task, by the address of its frame. */
struct suspended {
    size_t generation;
    int64_t since_ns; /* 0 unless it is the innermost of the user's coroutines to await */
    struct open_scope scopes[MAX_OPEN_SCOPES];
};

static PyObject *disable, *suspended_tasks;

static PyObject *answer(bool wants_more)
{
    PyObject *result = wants_more ? Py_None : disable;
    Py_IncRef(result);
    return result;
}

/* One frame in between is only a decorator. */
static unsigned ask_who_called(void)
{
    PyObject *frame = PyFrame_GetBack(PyEval_GetFrame());
    bool is_users = false;
    for (int looked = 0; frame && looked < 2 && !is_users; looked++) {
        PyObject *code = PyFrame_GetCode(frame), *caller = PyFrame_GetBack(frame);
        const struct followed_code *followed = followed_code_of(code);
        is_users = followed && code_is_users(followed);
        Py_DecRef(code);
        Py_DecRef(frame);
        frame = caller;
    }
    Py_DecRef(frame);
    PyErr_Clear();
    return is_users ? 0 : PLACE_FROM_LIBRARY;
}

/* All modules are called through one function, so a module's place is named after its class. */
static void open_model(struct scope_stack *stack, const struct subject *mark)
{
    PyObject *model = PyFrame_GetVarString(PyEval_GetFrame(), "self");
    PyObject *type = model ? PyObject_Type(model) : NULL;
    PyObject *name = type ? PyType_GetName(type) : NULL;
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    struct subject shown = subject_renamed(mark, text ? text : "");
    scope_open(stack, mark, &shown, NULL, clock_now());
    Py_DecRef(name);
    Py_DecRef(type);
    Py_DecRef(model);
    PyErr_Clear();
}

static void open_mark(struct scope_stack *stack, const struct subject *mark)
{
    bool fits = stack->depth < MAX_OPEN_SCOPES;
    if (fits && mark->kind == PLACE_MODEL)
        open_model(stack, mark);
    else if (fits)
        scope_open(stack, mark, mark, NULL, clock_now());
    const struct open_scope *opened = fits ? &stack->scopes[stack->depth - 1] : NULL;
    if (opened && opened->is_first && mark->kind == PLACE_MODEL)
        detail_note_new_model_call();
    /* Until it knows that there are marks, `auto` could stop looking amid a long first request. */
    if (opened && opened->is_first && mark->kind == PLACE_REQUEST)
        detail_note_step(opened->place, true);
    if (!fits || mark_hides_inside(mark->kind))
        scope_hide_inside(stack, mark);
}

static bool is_in_request(const struct scope_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->scopes[i].subject->kind == PLACE_REQUEST)
            return true;
    return false;
}

/* Tells `auto` how far the program has come. */
static void note_progress(const struct scope_stack *stack, const struct open_scope *closed)
{
    enum place_kind kind = closed->subject->kind;
    if (kind == PLACE_MODEL || kind == PLACE_BACKWARD) {
        detail_note_pass(kind == PLACE_BACKWARD || is_in_request(stack));
    } else if ((kind == PLACE_OPTIMIZER || kind == PLACE_STEP || kind == PLACE_REQUEST) &&
               !is_in_request(stack)) {
        detail_note_step(closed->place, closed->is_first);
    }
}

static void close_mark(struct scope_stack *stack, const struct open_scope *mark)
{
    stack->latest_mark_ns = clock_now();
    scope_record(mark, stack->latest_mark_ns);
    stack->depth = (size_t)(mark - stack->scopes);
    note_progress(stack, mark);
}

static void begin_function(struct followed_code *code)
{
    struct scope_stack *stack = scope_stack();
    if (!stack)
        return;
    stack->is_awaiting = false;
    if (scope_start_is_hidden(stack, &code->function)) {
        if (code_is_users(code))
            heat_add(&code->heat, true);
    } else if (!code_is_users(code)) {
        open_mark(stack, &code->function);
    } else if (scope_fits(stack)) {
        scope_open(stack, &code->function, &code->function, ask_who_called, clock_now());
    } else {
        code->heat.hot = true;
    }
}

CALLBACK(on_start)
{
    (void)module, (void)size;
    struct followed_code *code = followed_code_of(event[0]);
    if (!code && !(code = followed_code_adopt(event[0])))
        return PyErr_Occurred() ? NULL : answer(false);
    if (!code->heat.hot)
        begin_function(code);
    return answer(!code->heat.hot);
}

static void end_function(struct followed_code *code, bool raised)
{
    struct scope_stack *stack = scope_stack();
    if (!stack || scope_end_is_hidden(stack, &code->function))
        return;
    struct open_scope *call = scope_find(stack, &code->function);
    if (!call)
        return;
    if (!code_is_users(code)) {
        close_mark(stack, call);
        if (code->function.kind != PLACE_BATCH)
            loops_note_return(stack);
        return;
    }
    loops_end(stack, call, code, raised);
    int64_t now = clock_now();
    bool in_step = call->in_round && code->function.kind == PLACE_CALL;
    if (now - call->start_ns >= (in_step ? BRIEF_INNER_CALL_NS : BRIEF_SCOPE_NS))
        scope_record(call, now);
    heat_add(&code->heat, scope_is_trifle(stack, call, now));
    stack->depth--;
    loops_note_return(stack);
}

/* The code of an event, unless it is left to run freely. */
static struct followed_code *code_to_follow(PyObject *code)
{
    struct followed_code *followed = followed_code_of(code);
    return followed && !followed->heat.hot ? followed : NULL;
}

/* The scope of the function that is running, or NULL if that is hidden. */
static struct open_scope *running_call(struct scope_stack *stack, const struct followed_code *code)
{
    return stack && !stack->hiding ? scope_find(stack, &code->function) : NULL;
}

CALLBACK(on_return)
{
    (void)module, (void)size;
    struct followed_code *code = code_to_follow(event[0]);
    if (code)
        end_function(code, false);
    return answer(code);
}

/* This event cannot be disabled. */
CALLBACK(on_unwind)
{
    (void)module, (void)size;
    struct followed_code *code = code_to_follow(event[0]);
    if (code)
        end_function(code, true);
    return answer(true);
}

/* While a coroutine waits, its thread's stack shows only the event loop. */
static void record_await(const struct subject *coroutine, int64_t since_ns)
{
    int64_t now = clock_now();
    const char *colon = strrchr(coroutine->site, ':');
    if (now - since_ns < LONG_AWAIT_NS || !colon)
        return;
    char site[SOURCE_SITE_CAPACITY];
    snprintf(site, sizeof site, "%.*s:%d", (int)(colon - coroutine->site), coroutine->site,
             PyFrame_GetLineNumber(PyEval_GetFrame()));
    record_span(&(struct span){SPAN_RESUME, .start_ns = now, .end_ns = now, .value = now - since_ns,
                               .site = site});
}

static void resume_task(const struct followed_code *code)
{
    struct scope_stack *stack = scope_stack();
    if (!stack || stack->hiding)
        return;
    stack->is_awaiting = false;
    PyObject *key = PyLong_FromVoidPtr(PyEval_GetFrame());
    PyObject *saved = key ? PyDict_GetItem(suspended_tasks, key) : NULL;
    if (saved) {
        struct suspended task;
        size_t bytes = (size_t)PyBytes_Size(saved);
        size_t count = (bytes - offsetof(struct suspended, scopes)) / sizeof *task.scopes;
        memcpy(&task, PyBytes_AsString(saved), bytes);
        if (task.generation == scope_stacks_generation() &&
            task.scopes[0].subject == &code->function && stack->depth + count <= MAX_OPEN_SCOPES) {
            memcpy(stack->scopes + stack->depth, task.scopes, count * sizeof *task.scopes);
            stack->depth += count;
            if (task.since_ns)
                record_await(&code->function, task.since_ns);
        }
        PyDict_DelItem(suspended_tasks, key);
    }
    Py_DecRef(key);
    PyErr_Clear();
}

/* A task goes on where it was. Each turn of a generator, up to its next yield, is a call. */
static bool resume(PyObject *resumed)
{
    struct followed_code *code = code_to_follow(resumed);
    if (code && code->function.kind == PLACE_TASK)
        resume_task(code);
    else if (code)
        begin_function(code);
    return code;
}

CALLBACK(on_resume)
{
    (void)module, (void)size;
    return answer(resume(event[0]));
}

/* This event cannot be disabled. */
CALLBACK(on_throw)
{
    (void)module, (void)size;
    resume(event[0]);
    return answer(true);
}

/* Generators yield too, but values. Asking the object itself could run the program's code. */
static bool is_future(PyObject *yielded)
{
    PyObject *type = PyObject_Type(yielded);
    PyObject *name = PyType_GetName(type);
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    bool matches = text && (strstr(text, "Future") || strcmp(text, "Task") == 0);
    Py_DecRef(name);
    Py_DecRef(type);
    PyErr_Clear();
    return matches;
}

CALLBACK(on_yield)
{
    struct followed_code *code = code_to_follow(event[0]);
    if (code && code->function.kind != PLACE_TASK)
        return on_return(module, event, size);
    struct scope_stack *stack = scope_stack();
    struct open_scope *call = code ? running_call(stack, code) : NULL;
    if (!call)
        return answer(code);
    size_t bytes = (loops_top(stack, call, code) - call) * sizeof *call;
    struct suspended task;
    task.generation = scope_stacks_generation();
    bool awaits = !stack->is_awaiting && is_future(event[2]);
    task.since_ns = awaits ? clock_now() : 0;
    stack->is_awaiting |= awaits;
    memcpy(task.scopes, call, bytes);
    stack->depth = (size_t)(call - stack->scopes);

    PyObject *key = PyLong_FromVoidPtr(PyEval_GetFrame());
    PyObject *saved = PyBytes_FromStringAndSize(
        (const char *)&task, (ssize_t)(offsetof(struct suspended, scopes) + bytes));
    if (key && saved)
        PyDict_SetItem(suspended_tasks, key, saved);
    Py_DecRef(saved);
    Py_DecRef(key);
    PyErr_Clear();
    return answer(true);
}

CALLBACK(on_line)
{
    (void)module, (void)size;
    struct followed_code *code = followed_code_of(event[0]);
    if (!code)
        return answer(false);
    struct scope_stack *stack = scope_stack();
    bool matters = !code->heat.hot && loops_on_line(stack, running_call(stack, code), code,
                                                    (int)PyLong_AsLong(event[1]));
    return followed_code_reach(code, event[1]) ? answer(matters) : NULL;
}

CALLBACK(on_jump)
{
    (void)module, (void)size;
    struct followed_code *code = code_to_follow(event[0]);
    struct scope_stack *stack = scope_stack();
    return answer(code &&
                  loops_on_jump(stack, running_call(stack, code), code,
                                (int)PyLong_AsLong(event[1]), (int)PyLong_AsLong(event[2])));
}

static PyObject *start_scopes(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *describe, *mark_names, *first_calls;
    if (!PyArg_ParseTuple(arguments, "OOOO", &disable, &describe, &mark_names, &first_calls) ||
        !(suspended_tasks = PyDict_New()))
        return NULL;
    Py_IncRef(disable);
    return Py_BuildValue("i", followed_code_start(describe, mark_names, first_calls));
}

/* For an interpreter without sys.monitoring, where wrappers make the marks. */
static PyObject *begin_mark(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *kind, *name;
    unsigned flags;
    if (!PyArg_ParseTuple(arguments, "sIy", &kind, &flags, &name))
        return NULL;
    const struct subject *mark = subject_of_mark(place_kind_named(kind), flags, name);
    struct scope_stack *stack = scope_stack();
    if (!mark || !stack)
        return answer(true);
    if (!scope_start_is_hidden(stack, mark))
        open_mark(stack, mark);
    return PyLong_FromVoidPtr((void *)mark);
}

static PyObject *end_mark(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *begun, *result;
    if (!PyArg_ParseTuple(arguments, "OO", &begun, &result))
        return NULL;
    const struct subject *mark = PyLong_AsVoidPtr(begun);
    struct scope_stack *stack = scope_stack();
    const struct open_scope *scope =
        stack && !scope_end_is_hidden(stack, mark) ? scope_find(stack, mark) : NULL;
    if (scope)
        close_mark(stack, scope);
    return answer(true);
}

PyMethodDef scope_event_functions[] = {
    PYTHON_FUNCTION("start_scopes", start_scopes, METH_VARARGS),
    PYTHON_FUNCTION("on_start", on_start, METH_FASTCALL),
    PYTHON_FUNCTION("on_return", on_return, METH_FASTCALL),
    PYTHON_FUNCTION("on_unwind", on_unwind, METH_FASTCALL),
    PYTHON_FUNCTION("on_resume", on_resume, METH_FASTCALL),
    PYTHON_FUNCTION("on_throw", on_throw, METH_FASTCALL),
    PYTHON_FUNCTION("on_yield", on_yield, METH_FASTCALL),
    PYTHON_FUNCTION("on_line", on_line, METH_FASTCALL),
    PYTHON_FUNCTION("on_jump", on_jump, METH_FASTCALL),
    PYTHON_FUNCTION("begin_mark", begin_mark, METH_VARARGS),
    PYTHON_FUNCTION("end_mark", end_mark, METH_VARARGS),
    {0},
};

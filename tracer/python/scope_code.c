#include "python/scope_code.h"

#include <stdlib.h>

#include "core/system.h"
#include "frames/source.h"

enum {
    HOT_TRIFLES = 10000,
    /* A pause for a collection or another thread does not make a hot loop worth following. */
    TRIFLES_FORGIVEN = 20,
};

static PyObject *describe, *mark_names, *first_calls;
static ssize_t extra_index;

static void free_code(void *extra)
{
    struct followed_code *code = extra;
    if (!code)
        return;
    subject_free(&code->function);
    Py_DecRef(code->line_hooks);
    for (size_t i = 0; i < code->loop_count; i++) {
        subject_free(&code->loops[i].whole);
        subject_free(&code->loops[i].round);
        free(code->loops[i].counter);
    }
    free(code);
}

bool followed_code_start(PyObject *describer, PyObject *names, PyObject *calls)
{
    Py_IncRef(first_calls = calls);
    Py_IncRef(describe = describer);
    Py_IncRef(mark_names = names);
    extra_index = PyUnstable_Eval_RequestCodeExtraIndex(free_code);
    return extra_index >= 0;
}

struct followed_code *followed_code_of(PyObject *code)
{
    void *extra = NULL;
    PyUnstable_Code_GetExtra(code, extra_index, &extra);
    return extra;
}

static void note_first_call(PyObject *file)
{
    PyObject *now =
        PyDict_GetItem(first_calls, file) ? NULL : Py_BuildValue("L", (long long)clock_now());
    if (now)
        PyDict_SetItem(first_calls, file, now);
    Py_DecRef(now);
}

/* In C, since it is asked about every function of every library. */
static bool may_be_followed(PyObject *code, bool *is_users)
{
    PyObject *file = PyObject_GetAttrString(code, "co_filename");
    PyObject *path = file ? PyUnicode_AsEncodedString(file, "utf-8", "replace") : NULL;
    PyObject *name = path ? PyObject_GetAttrString(code, "co_name") : NULL;
    *is_users = path && source_kind_of(PyBytes_AsString(path)) != SOURCE_LIBRARY;
    if (path && !*is_users)
        note_first_call(file);
    bool may_be = *is_users || (name && PySet_Contains(mark_names, name) == 1);
    Py_DecRef(name);
    Py_DecRef(path);
    Py_DecRef(file);
    PyErr_Clear();
    return may_be;
}

static bool read_loop(PyObject *description, struct loop *loop)
{
    const char *variables, *words, *site, *counter;
    int open_ended, tests_last, holds_loops, counter_is_global;
    if (!PyArg_ParseTuple(description, "yyyiii(ii)pppyp", &variables, &words, &site,
                          &loop->first_line, &loop->body_line, &loop->last_line, &loop->heads[0],
                          &loop->heads[1], &open_ended, &tests_last, &holds_loops, &counter,
                          &counter_is_global))
        return false;
    unsigned flags = (open_ended ? PLACE_OPEN_ENDED : 0) | (*counter ? PLACE_COUNTED : 0);
    loop->tests_last = tests_last;
    loop->holds_loops = holds_loops;
    loop->counter_is_global = counter_is_global;
    return subject_init(&loop->whole, PLACE_LOOP, flags, variables, words, site) &&
           subject_init(&loop->round, PLACE_ROUND, flags, variables, words, site) &&
           (loop->counter = strdup(counter));
}

static struct followed_code *read_code(PyObject *description)
{
    const char *kind, *name, *site;
    unsigned flags;
    PyObject *loops, *line_hooks;
    if (!PyArg_ParseTuple(description, "sIyyOO", &kind, &flags, &name, &site, &loops, &line_hooks))
        return NULL;
    size_t count = (size_t)PyTuple_Size(loops);
    struct followed_code *code = calloc(1, sizeof *code + count * sizeof *code->loops);
    bool read =
        code && subject_init(&code->function, place_kind_named(kind), flags, name, "", site);
    for (; read && code->loop_count < count; code->loop_count++)
        read = read_loop(PyTuple_GetItem(loops, (ssize_t)code->loop_count),
                         &code->loops[code->loop_count]);
    if (read)
        Py_IncRef(code->line_hooks = line_hooks);
    else
        free_code(code);
    return read ? code : NULL;
}

struct followed_code *followed_code_adopt(PyObject *code)
{
    bool is_users;
    if (!may_be_followed(code, &is_users))
        return NULL;
    const struct scope_stack *stack = scope_stack();
    PyObject *description =
        PyObject_CallFunction(describe, "Oii", code, is_users, stack && !stack->depth);
    if (!description)
        return NULL;
    /* Another thread may have been here while Python ran. */
    struct followed_code *followed = followed_code_of(code);
    if (!followed && description != Py_None && (followed = read_code(description)) &&
        PyUnstable_Code_SetExtra(code, extra_index, followed) != 0) {
        free_code(followed);
        followed = NULL;
    }
    Py_DecRef(description);
    PyErr_Clear();
    return followed;
}

bool followed_code_reach(const struct followed_code *code, PyObject *line)
{
    PyObject *hook = PyDict_GetItem(code->line_hooks, line);
    if (!hook)
        return true;
    Py_IncRef(hook);
    PyDict_DelItem(code->line_hooks, line);
    PyObject *result = PyObject_CallFunctionObjArgs(hook, NULL);
    Py_DecRef(hook);
    Py_DecRef(result);
    return result;
}

void heat_add(struct heat *heat, bool is_trifle)
{
    heat->trifles += is_trifle ? 1 : -TRIFLES_FORGIVEN;
    heat->trifles = heat->trifles > 0 ? heat->trifles : 0;
    heat->hot |= heat->trifles >= HOT_TRIFLES;
}

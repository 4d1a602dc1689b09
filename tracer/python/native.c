#include "python/native.h"

#include <string.h>
#include <sys/resource.h>

#include "core/record.h"
#include "core/spool_writer.h"
#include "core/system.h"
#include "cuda/detail.h"
#include "frames/lines.h"
#include "frames/source.h"
#include "host/sampler.h"
#include "host/track.h"
#include "python/guard.h"
#include "python/scope_events.h"
#include "python/site.h"
#include "python/stand_in.h"
#include "schema/recompile.h"

#define SHORTEST_COLLECTION_NS (200 * MICROSECOND)

static const char *const span_kinds[] = {SPAN_KINDS(VOCABULARY_TEXT)};
static const char *const property_kinds[] = {PROPERTY_KINDS(VOCABULARY_TEXT)};

static PyObject *none(void)
{
    return Py_BuildValue("");
}

static size_t index_of(const char *word, const char *const *words, size_t count)
{
    size_t index = 0;
    while (index < count && strcmp(words[index], word) != 0)
        index++;
    return index;
}

static PyObject *native_now(PyObject *module, PyObject *arguments)
{
    (void)module, (void)arguments;
    return Py_BuildValue("L", (long long)clock_now());
}

static PyObject *native_page_faults(PyObject *module, PyObject *arguments)
{
    (void)module, (void)arguments;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return Py_BuildValue("l", usage.ru_minflt);
}

static PyObject *native_span(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *kind;
    long long start_ns, end_ns, value;
    struct span span = {0};
    if (!PyArg_ParseTuple(arguments, "sLLLyyyy", &kind, &start_ns, &end_ns, &value, &span.name,
                          &span.detail, &span.site, &span.outcome))
        return NULL;
    span.kind = (enum span_kind)index_of(kind, span_kinds, SPAN_KIND_COUNT);
    span.start_ns = start_ns;
    span.end_ns = end_ns;
    span.value = value;
    if (span.kind < SPAN_KIND_COUNT)
        record_span(&span);
    return none();
}

static PyObject *native_fact(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *kind, *name, *value;
    if (!PyArg_ParseTuple(arguments, "ssy", &kind, &name, &value))
        return NULL;
    size_t index = index_of(kind, property_kinds, PROPERTY_KIND_COUNT);
    if (index < PROPERTY_KIND_COUNT)
        record_property((enum property_kind)index, name, value);
    return none();
}

static PyObject *native_notice(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *text;
    int is_misfit = 0;
    if (!PyArg_ParseTuple(arguments, "y|p", &text, &is_misfit))
        return NULL;
    record_notice(is_misfit ? NOTICE_MISSING_HOOK : NOTICE_BLIND_SPOT, 0, "%s", text);
    return none();
}

static PyObject *native_name_thread(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "y", &name))
        return NULL;
    track_name_this_thread(name);
    return none();
}

static PyObject *native_describe_guard(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *guard;
    if (!PyArg_ParseTuple(arguments, "y", &guard))
        return NULL;
    char reason[RECOMPILE_REASON_CAPACITY];
    int change = recompile_describe(guard, reason);
    return Py_BuildValue("is", change, reason);
}

static PyObject *native_note_cold(PyObject *module, PyObject *arguments)
{
    (void)module, (void)arguments;
    detail_note(COLD_NEW_WORK, clock_now());
    return none();
}

static PyObject *native_start_threads(PyObject *module, PyObject *arguments)
{
    (void)module, (void)arguments;
    spool_start_writer();
    sampler_start();
    return none();
}

static PyObject *native_stop_threads(PyObject *module, PyObject *arguments)
{
    (void)module, (void)arguments;
    sampler_pause();
    spool_pause_writer();
    return none();
}

static PyObject *native_follow_lines(PyObject *module, PyObject *arguments)
{
    (void)module;
    int minor_version, line;
    if (!PyArg_ParseTuple(arguments, "ii", &minor_version, &line))
        return NULL;
    return Py_BuildValue(
        "i", python_lines_enable(minor_version, line, PyGILState_GetThisThreadState, &PyCode_Type));
}

static PyObject *native_add_library_prefix(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *prefix;
    if (!PyArg_ParseTuple(arguments, "y", &prefix))
        return NULL;
    source_add_library_prefix(prefix);
    return none();
}

static PyObject *native_add_program_part(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *part;
    if (!PyArg_ParseTuple(arguments, "y", &part))
        return NULL;
    source_add_program_part(part);
    return none();
}

static PyObject *native_add_cell(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path;
    unsigned number;
    if (!PyArg_ParseTuple(arguments, "yI", &path, &number))
        return NULL;
    source_add_cell(path, number);
    return none();
}

static PyObject *native_site_in(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path;
    int line;
    if (!PyArg_ParseTuple(arguments, "yi", &path, &line))
        return NULL;
    char site[SOURCE_SITE_CAPACITY];
    source_write_site(path, line, site);
    return Py_BuildValue("y", site);
}

static PyObject *native_is_users(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    return Py_BuildValue("i", source_kind_of(path) != SOURCE_LIBRARY);
}

static PyObject *native_user_site(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *employer;
    if (!PyArg_ParseTuple(arguments, "O", &employer))
        return NULL;
    char site[SOURCE_SITE_CAPACITY];
    site_of_this_thread(site);
    if (!*site && employer != Py_None)
        site_of_other_thread(employer, site);
    return Py_BuildValue("y", site);
}

/* Python code here would run pending signal handlers, and the collector drops their exceptions. */
static PyObject *native_time_collection(PyObject *module, PyObject *arguments)
{
    (void)module;
    static THREAD_LOCAL int64_t start_ns;
    const char *phase;
    PyObject *info;
    if (!PyArg_ParseTuple(arguments, "sO", &phase, &info))
        return NULL;
    int64_t now = clock_now();
    if (strcmp(phase, "start") == 0)
        start_ns = now;
    if (!start_ns || now - start_ns < SHORTEST_COLLECTION_NS)
        return none();
    PyObject *generation = PyMapping_GetItemString(info, "generation");
    long value = generation ? PyLong_AsLong(generation) : 0;
    Py_DecRef(generation);
    PyErr_Clear();
    char site[SOURCE_SITE_CAPACITY];
    site_of_this_thread(site);
    record_span(&(struct span){SPAN_GC, 0, start_ns, now, value, .site = site});
    return none();
}

PyObject *native_create_module(void)
{
    static PyMethodDef functions[] = {
        PYTHON_FUNCTION("now", native_now, METH_VARARGS),
        PYTHON_FUNCTION("page_faults", native_page_faults, METH_VARARGS),
        PYTHON_FUNCTION("span", native_span, METH_VARARGS),
        PYTHON_FUNCTION("fact", native_fact, METH_VARARGS),
        PYTHON_FUNCTION("name_thread", native_name_thread, METH_VARARGS),
        PYTHON_FUNCTION("note_cold", native_note_cold, METH_VARARGS),
        PYTHON_FUNCTION("start_threads", native_start_threads, METH_VARARGS),
        PYTHON_FUNCTION("stop_threads", native_stop_threads, METH_VARARGS),
        PYTHON_FUNCTION("follow_lines", native_follow_lines, METH_VARARGS),
        PYTHON_FUNCTION("add_library_prefix", native_add_library_prefix, METH_VARARGS),
        PYTHON_FUNCTION("add_program_part", native_add_program_part, METH_VARARGS),
        PYTHON_FUNCTION("add_cell", native_add_cell, METH_VARARGS),
        PYTHON_FUNCTION("site_in", native_site_in, METH_VARARGS),
        PYTHON_FUNCTION("is_users", native_is_users, METH_VARARGS),
        PYTHON_FUNCTION("user_site", native_user_site, METH_VARARGS),
        PYTHON_FUNCTION("notice", native_notice, METH_VARARGS),
        PYTHON_FUNCTION("describe_guard", native_describe_guard, METH_VARARGS),
        PYTHON_FUNCTION("guard", stand_in_guard, METH_O),
        PYTHON_FUNCTION("wrap", stand_in_wrap, METH_VARARGS),
        PYTHON_FUNCTION("builtin", stand_in_builtin, METH_VARARGS),
        PYTHON_FUNCTION("judge_failures_with", guard_judge_failures_with, METH_O),
        PYTHON_FUNCTION("hide_from_compiler", guard_hide_from_compiler, METH_O),
        PYTHON_FUNCTION("adopt_handlers", guard_adopt_handlers, METH_VARARGS),
        PYTHON_FUNCTION("set_handler", guard_set_handler, METH_VARARGS | METH_KEYWORDS),
        PYTHON_FUNCTION("get_handler", guard_get_handler, METH_VARARGS | METH_KEYWORDS),
        PYTHON_FUNCTION("time_collection", native_time_collection, METH_VARARGS),
        {0},
    };
    PyObject *module = stand_in_prepare() ? PyModule_New("_coldspot.native") : NULL;
    if (!module || (PyModule_AddFunctions(module, functions) == 0 &&
                    PyModule_AddFunctions(module, scope_event_functions) == 0))
        return module;
    Py_DecRef(module);
    return NULL;
}

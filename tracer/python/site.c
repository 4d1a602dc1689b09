#include "python/site.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    PYTHON_3_11 = 0x030b
};

/* A new reference, or NULL. */
static PyObject *path_of(PyObject *frame)
{
    PyObject *code = PyFrame_GetCode(frame);
    PyObject *text = PyObject_GetAttrString(code, "co_filename");
    PyObject *path = text ? PyUnicode_AsEncodedString(text, "utf-8", "replace") : NULL;
    Py_DecRef(text);
    Py_DecRef(code);
    return path;
}

/* `frame` may be NULL. */
static void find_site(PyObject *frame, char site[SOURCE_SITE_CAPACITY])
{
    enum source_kind best = SOURCE_LIBRARY;
    site[0] = '\0';
    Py_IncRef(frame);
    for (PyObject *path; frame && best != SOURCE_USER && (path = path_of(frame));) {
        enum source_kind kind = source_kind_of(PyBytes_AsString(path));
        if (kind > best) {
            best = kind;
            source_write_site(PyBytes_AsString(path), PyFrame_GetLineNumber(frame), site);
        }
        PyObject *caller = PyFrame_GetBack(frame);
        Py_DecRef(path);
        Py_DecRef(frame);
        frame = caller;
    }
    Py_DecRef(frame);
    PyErr_Clear();
}

void site_of_this_thread(char site[SOURCE_SITE_CAPACITY])
{
    find_site(PyEval_GetFrame(), site);
}

void site_of_other_thread(PyObject *thread, char site[SOURCE_SITE_CAPACITY])
{
    /* Python 3.11 can collect garbage while it holds the list of threads, and then deadlock. */
    bool paused = &Py_Version && Py_Version >> 16 == PYTHON_3_11 && PyGC_Disable();
    PyObject *list_frames = PySys_GetObject("_current_frames");
    PyObject *frames = list_frames ? PyObject_CallFunctionObjArgs(list_frames, NULL) : NULL;
    PyObject *frame = frames ? PyObject_GetItem(frames, thread) : NULL;
    find_site(frame && PyObject_IsInstance(frame, &PyFrame_Type) == 1 ? frame : NULL, site);
    Py_DecRef(frame);
    Py_DecRef(frames);
    if (paused)
        PyGC_Enable();
}

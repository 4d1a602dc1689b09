/* The user's own "file:line" on a Python stack, for a thread that holds the GIL. */
#ifndef COLDSPOT_PYTHON_SITE_H
#define COLDSPOT_PYTHON_SITE_H

#include "frames/source.h"
#include "python/api.h"

/* Both give "" for a stack of libraries' frames, run no Python code and raise nothing. */
void site_of_this_thread(char site[SOURCE_SITE_CAPACITY]);

/* `thread` is a threading.get_ident(). Never from a garbage collection, which may hold its lock. */
void site_of_other_thread(PyObject *thread, char site[SOURCE_SITE_CAPACITY]);

#endif

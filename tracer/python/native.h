/* The module `_coldspot.native`, through which the hooks record. native.pyi describes it. */
#ifndef COLDSPOT_PYTHON_NATIVE_H
#define COLDSPOT_PYTHON_NATIVE_H

#include "python/api.h"

/* A new reference, or NULL with a Python exception set. */
PyObject *native_create_module(void);

#endif

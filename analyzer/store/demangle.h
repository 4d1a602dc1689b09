#ifndef COLDSPOT_STORE_DEMANGLE_H
#define COLDSPOT_STORE_DEMANGLE_H

/* Returns the readable form of a C++ symbol, or a copy of any other name. The caller frees it. */
char *demangle(const char *name);

#endif

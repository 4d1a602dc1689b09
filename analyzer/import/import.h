/* Reads other profilers' traces into our schema. */
#ifndef COLDSPOT_IMPORT_IMPORT_H
#define COLDSPOT_IMPORT_IMPORT_H

#include <sqlite3.h>

/*
 * Recognises the file by its content and copies its records into the empty database `into`.
 * The file is never changed. The error says what an unrecognised or damaged file is instead.
 */
int import_file(const char *path, sqlite3 *into);

#endif

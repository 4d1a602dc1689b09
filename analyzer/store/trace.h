/* Opens trace files. They come from anywhere, bug reports included, so none is trusted. */
#ifndef COLDSPOT_STORE_TRACE_H
#define COLDSPOT_STORE_TRACE_H

#include "base/memory.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#define TRACE_BUSY_TIMEOUT_MS 60000

/* Says whether the file begins as ours do, plain or gzipped. Fails if it is unreadable or empty. */
int trace_recognise(const char *path, bool *ours);

/*
 * Opens one of our traces read-only, as it is at this moment, and checks its version and tables.
 * A gzipped one is unpacked into memory. One of an older format shows the current tables, with an
 * empty attribution that may be written. On failure *db is NULL.
 */
int trace_open(const char *path, sqlite3 **db);

/* For another thread: a second connection to what trace_open() gave, if that is a plain file. */
bool trace_open_again(sqlite3 *db, sqlite3 **again);

/* For writing, in the format it has. The file must exist, and may be empty. A link is refused. */
int trace_open_for_writing(const char *path, sqlite3 **db);

/* An empty database in a private file that goes away when it is closed. */
int trace_open_temporary(sqlite3 **db);

/* Runs a query for one number, which stays as it is if there is no row. Returns an SQLite code. */
int trace_read_integer(sqlite3 *db, const char *sql, int64_t *value);

#define AUTO_FINALIZE AUTO(finalize_variable)
static inline void finalize_variable(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

#endif

/* Hands a table's rows to a function. Other threads can decode some of them beforehand. */
#ifndef COLDSPOT_STORE_SCAN_H
#define COLDSPOT_STORE_SCAN_H

#include "base/vec.h"

#include <sqlite3.h>

enum {
    MOST_COLUMNS = 11
};

/* Each call into SQLite costs, so a column's integer is asked for once. */
struct column {
    sqlite3_value *value; /* NULL in a row that was decoded ahead */
    int64_t integer;
};

static inline struct column column_of(sqlite3_value *value)
{
    return (struct column){value, sqlite3_value_int64(value)};
}

struct scan {
    sqlite3 *db;
    const char *table, *columns; /* at least two */
    void (*take)(void *context, const struct column *row);
    void *context;
};

NAMED_VEC(rows_ahead, struct block_of_rows *);

/* `order` is an ORDER BY clause, or empty. Scans return SQLite's code. */
int scan_all(const struct scan *scan, const char *order);

/* Takes the rows with rowids from first to last, and uses up the blocks that hold any of them. */
int scan_range(const struct scan *scan, int64_t first, int64_t last, struct rows_ahead *ahead);

/*
 * Has a thread decode the columns, as integers, of the `count` rowids after `row`. It does so only
 * where that pays, and in a file from trace_open(), which cannot change.
 */
void rows_ahead_add(struct rows_ahead *ahead, const struct scan *scan, int64_t row, int64_t count);
void rows_ahead_free(struct rows_ahead *ahead);

#endif

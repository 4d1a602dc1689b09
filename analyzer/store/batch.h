/* Inserts rows of integers many to a statement, which is about twice as fast as one by one. */
#ifndef COLDSPOT_STORE_BATCH_H
#define COLDSPOT_STORE_BATCH_H

#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>

#define BATCH_ROWS 64
#define BATCH_MAX_COLUMNS 11

struct batch {
    sqlite3 *db;
    const char *table;
    const char *row; /* one row's SQL, with a ? for each column: "(?, nullif(?, 0))" */
    sqlite3_stmt *insert_one, *insert_all;
    size_t columns, rows;
    int64_t values[BATCH_ROWS * BATCH_MAX_COLUMNS];
};

void batch_init(struct batch *batch, sqlite3 *db, const char *table, const char *row);

/* These return an SQLite result code. Rows reach the table in order, at the latest on a flush. */
int batch_add(struct batch *batch, const int64_t *values);
int batch_flush(struct batch *batch);

/* Drops the rows that are still waiting. */
void batch_free(struct batch *batch);

#endif

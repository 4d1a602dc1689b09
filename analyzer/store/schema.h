/* The tables and views of a trace, as schema/schema.sql and schema/views.sql define them. */
#ifndef COLDSPOT_STORE_SCHEMA_H
#define COLDSPOT_STORE_SCHEMA_H

#include <sqlite3.h>

/* What schema.sql sets as application_id and user_version. */
#define SCHEMA_APPLICATION_ID 0x434F4C44
#define SCHEMA_VERSION 1

/* Creates the tables and views if `db` has none. Returns an SQLite result code. */
int schema_create(sqlite3 *db);

/*
 * Checks that every table of ours is a plain table in `db`, with our columns. A view or a computed
 * column in its place could make a reader run for ever. The error does not name the file.
 */
int schema_check(sqlite3 *db);

#endif

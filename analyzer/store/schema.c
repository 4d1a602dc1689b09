#include "store/schema.h"

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

extern const char schema_sql[], views_sql[];

int schema_create(sqlite3 *db)
{
    sqlite3_stmt *any = NULL;
    int rc = sqlite3_prepare_v2(db, "SELECT 1 FROM sqlite_master", -1, &any, NULL);

    if (rc == SQLITE_OK)
        rc = sqlite3_step(any);
    sqlite3_finalize(any);
    if (rc != SQLITE_DONE)
        return rc == SQLITE_ROW ? SQLITE_OK : rc;
    rc = sqlite3_exec(db, schema_sql, NULL, NULL, NULL);
    return rc == SQLITE_OK ? sqlite3_exec(db, views_sql, NULL, NULL, NULL) : rc;
}

static bool has_column(sqlite3_stmt *lookup, sqlite3_stmt *wanted)
{
    sqlite3_reset(lookup);
    sqlite3_bind_value(lookup, 1, sqlite3_column_value(wanted, 0));
    sqlite3_bind_value(lookup, 2, sqlite3_column_value(wanted, 1));
    return sqlite3_step(lookup) == SQLITE_ROW;
}

int schema_check(sqlite3 *db)
{
    static const char wanted_sql[] = "SELECT t.name, c.name FROM sqlite_master t,"
                                     " pragma_table_info(t.name) c WHERE t.type = 'table'";
    static const char lookup_sql[] =
        "SELECT 1 FROM sqlite_master t, pragma_table_xinfo(t.name) c WHERE t.name = ?1"
        " AND t.type = 'table' AND t.sql LIKE 'CREATE TABLE%' AND c.name = ?2 AND NOT c.hidden";
    sqlite3 *model = NULL;
    sqlite3_stmt *wanted = NULL, *lookup = NULL;
    int rc = 0;

    if (sqlite3_open(":memory:", &model) || sqlite3_exec(model, schema_sql, NULL, NULL, NULL) ||
        sqlite3_prepare_v2(model, wanted_sql, -1, &wanted, NULL))
        rc = error_set("%s", sqlite3_errmsg(model));
    else if (sqlite3_prepare_v2(db, lookup_sql, -1, &lookup, NULL))
        rc = error_set("%s", sqlite3_errmsg(db));
    while (!rc && sqlite3_step(wanted) == SQLITE_ROW)
        if (!has_column(lookup, wanted))
            rc = error_set("it has no table %s with a column %s", sqlite3_column_text(wanted, 0),
                           sqlite3_column_text(wanted, 1));
    sqlite3_finalize(lookup);
    sqlite3_finalize(wanted);
    sqlite3_close(model);
    return rc;
}

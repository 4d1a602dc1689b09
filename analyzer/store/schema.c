#include "store/schema.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "store/query.h"
#include "store/trace.h"

#include <pthread.h>
#include <string.h>

extern const char format1_sql[], format2_sql[], format3_sql[];

static const char *const formats[SCHEMA_VERSION] = {format1_sql, format2_sql, format3_sql};

int schema_version(sqlite3 *db)
{
    int64_t version = -1;

    trace_read_integer(db, "PRAGMA user_version", &version);
    return (int)version;
}

/* The scripts write main.NAME for what they define. SQLite looks for a name in temp first. */
static int run_script(sqlite3 *db, const char *script, bool temporary)
{
    static const char prefix[] = " temp.";
    AUTO_FREE char *sql = xstrdup(script);

    for (char *at = sql; temporary && (at = strstr(at, " main."));)
        memcpy(at, prefix, sizeof(prefix) - 1);

    return sqlite3_exec(db, sql, NULL, NULL, NULL);
}

static int migrate(sqlite3 *db, int from, int to, bool temporary)
{
    int rc = from < 0 || to > SCHEMA_VERSION ? SQLITE_ERROR : SQLITE_OK;

    for (int version = from; !rc && version < to; version++)
        rc = run_script(db, formats[version], temporary);
    return rc;
}

int schema_upgrade(sqlite3 *db)
{
    return migrate(db, schema_version(db), SCHEMA_VERSION, false);
}

int schema_overlay_from(sqlite3 *db, int version)
{
    /* An older coldspot may have chosen other steps, so its attribution is hidden. */
    static const char hide_attribution[] =
        "CREATE TEMP TABLE IF NOT EXISTS steps AS SELECT * FROM steps LIMIT 0;"
        "CREATE TEMP TABLE IF NOT EXISTS step_causes AS SELECT * FROM step_causes LIMIT 0;"
        "CREATE TEMP TABLE IF NOT EXISTS phases AS SELECT * FROM phases LIMIT 0;"
        "CREATE TEMP TABLE IF NOT EXISTS phase_causes AS SELECT * FROM phase_causes LIMIT 0;"
        "CREATE TEMP TABLE IF NOT EXISTS startup_tree AS SELECT * FROM startup_tree LIMIT 0;"
        "CREATE TEMP TABLE IF NOT EXISTS startup_causes AS SELECT * FROM startup_causes LIMIT 0";
    int rc = migrate(db, version, SCHEMA_VERSION, true);

    return rc || version == SCHEMA_VERSION ? rc
                                           : sqlite3_exec(db, hide_attribution, NULL, NULL, NULL);
}

int schema_overlay(sqlite3 *db)
{
    return schema_overlay_from(db, schema_version(db));
}

static bool has_column(sqlite3_stmt *lookup, sqlite3_stmt *wanted)
{
    sqlite3_reset(lookup);
    sqlite3_bind_value(lookup, 1, sqlite3_column_value(wanted, 0));
    sqlite3_bind_value(lookup, 2, sqlite3_column_value(wanted, 1));
    return sqlite3_step(lookup) == SQLITE_ROW;
}

static int check_columns(sqlite3 *db)
{
    static const char wanted_sql[] = "SELECT t.name, c.name FROM sqlite_master t,"
                                     " pragma_table_info(t.name) c WHERE t.type = 'table'";
    static const char lookup_sql[] =
        "SELECT 1 FROM sqlite_master t, pragma_table_xinfo(t.name) c WHERE t.name = ?1"
        " AND t.type = 'table' AND t.sql LIKE 'CREATE TABLE%' AND c.name = ?2 AND NOT c.hidden";
    sqlite3 *model = NULL;
    sqlite3_stmt *wanted = NULL, *lookup = NULL;
    int rc = 0;

    if (sqlite3_open(":memory:", &model) || migrate(model, 0, schema_version(db), false) ||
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

/* A job's traces are defined alike, so the last definition that passed is remembered. */
int schema_check(sqlite3 *db)
{
    static const char sql[] =
        "SELECT ? || group_concat(quote(type) || quote(name) || quote(sql)) FROM sqlite_master";
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *passed;
    AUTO_FINALIZE sqlite3_stmt *row = QUERY(db, sql, schema_version(db));
    const char *definition = query_next(row) ? query_text(row, 0) : "";

    pthread_mutex_lock(&lock);
    int rc = *definition && text_is(definition, passed) ? 0 : check_columns(db);
    if (!rc) {
        free(passed);
        passed = xstrdup(definition);
    }
    pthread_mutex_unlock(&lock);
    return rc;
}

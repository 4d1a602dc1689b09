#include "store/batches.h"

#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"
#include "store/memory_levels.h"
#include "store/query.h"
#include "store/scan.h"
#include "store/trace.h"

#include <string.h>

/* A window costs its own records, and up to this many more for each batch at its edges. */
#define MOST_ROWS_IN_A_BATCH 1024
#define ROWS_IN_A_SHARE (INT64_C(1) << 17)
/* Times are cut to this, so that lengths cannot overflow. */
#define LATEST (INT64_C(1) << 58)
/* Batches are indexed by length as well as start, which bounds how early one may have begun. */
#define SCALES "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))"
#define LENGTH_BELOW(scale) (INT64_C(1) << (24 + 4 * (scale)))
#define BY_TIME " INDEXED BY record_batches_by_time"
/* It reaches to within this of the answer. */
#define FINEST_REACH_NS 1000000

static const struct record_table {
    const char *name, *owner, *owners; /* `owners` is NULL where the owner is the process */
    const char *start, *length;
} tables[] = {
    {"call_records", "thread_id", "threads", "start_ns", "duration_ns"},
    {"kernel_records", "stream_id", "streams", "start_ns", "duration_ns"},
    {"transfer_records", "stream_id", "streams", "start_ns", "duration_ns"},
    {"span_records", "thread_id", "threads", "start_ns", "duration_ns"},
    {"sample_records", "thread_id", "threads", "start_ns", "duration_ns"},
    {"scope_records", "thread_id", "threads", "start_ns", "duration_ns"},
    {"thread_usage", "thread_id", "threads", "time_ns", "0"},
    {"memory_records", "process_id", NULL, "time_ns", "0"},
    {"launch_counts", "process_id", NULL, "time_ns", "0"},
    {"detail_changes", "process_id", NULL, "time_ns", "0"},
};

#define for_each_table(table)                                                                  \
    for (const struct record_table *(table) = tables; (table) < tables + ARRAY_LENGTH(tables); \
         (table)++)

static int64_t clamp(int64_t value, int64_t lowest, int64_t highest)
{
    return value < lowest ? lowest : value > highest ? highest : value;
}

static int failure(sqlite3 *db, int rc)
{
    return rc ? error_set("cannot map its records by time: %s", sqlite3_errmsg(db)) : 0;
}

struct map {
    sqlite3_stmt *process_of; /* NULL where the owner is the process */
    struct intern owners;     /* each with its process's id + 1 */
    struct intern filling;    /* each process, with its latest batch's index + 1 */
    int64_t last_owner;
    size_t last_batch; /* index + 1 of the one that took the last row */
    struct batches batches;
};

static int64_t process_of(struct map *map, int64_t owner)
{
    if (!map->process_of)
        return owner;

    struct intern_entry *known = intern_put(&map->owners, &owner, sizeof(owner));
    if (!known->number) {
        sqlite3_bind_int64(map->process_of, 1, owner);
        bool found = sqlite3_step(map->process_of) == SQLITE_ROW;
        known->number =
            1 + (found ? clamp(sqlite3_column_int64(map->process_of, 0), 0, LATEST) : 0);
        sqlite3_reset(map->process_of);
    }
    return known->number - 1;
}

static bool has_room(const struct map *map, size_t batch, int64_t row)
{
    return batch &&
           (uint64_t)row - (uint64_t)map->batches.items[batch - 1].first_row < MOST_ROWS_IN_A_BATCH;
}

static void map_row(void *context, const struct column *columns)
{
    struct map *map = context;
    int64_t row = columns[0].integer, owner = columns[1].integer;
    int64_t start_ns = clamp(columns[2].integer, -LATEST, LATEST);
    int64_t end_ns = start_ns + clamp(columns[3].integer, 0, LATEST);

    if (owner != map->last_owner || !has_room(map, map->last_batch, row)) {
        int64_t process_id = process_of(map, owner);
        struct intern_entry *filling = intern_put(&map->filling, &process_id, sizeof(process_id));
        if (!has_room(map, (size_t)filling->number, row)) {
            vec_push(&map->batches,
                     (struct batch_of_records){row, row, 0, process_id, start_ns, end_ns});
            filling->number = (int64_t)map->batches.count;
        }
        map->last_owner = owner;
        map->last_batch = (size_t)filling->number;
    }

    struct batch_of_records *batch = &map->batches.items[map->last_batch - 1];
    batch->last_row = row;
    batch->row_count++;
    batch->start_ns = start_ns < batch->start_ns ? start_ns : batch->start_ns;
    batch->end_ns = end_ns > batch->end_ns ? end_ns : batch->end_ns;
}

static int store_batches(sqlite3 *db, const char *table, const struct batches *batches)
{
    AUTO_FINALIZE sqlite3_stmt *insert = NULL;
    int rc = sqlite3_prepare_v2(db, "REPLACE INTO record_batches VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                                -1, &insert, NULL);

    for (size_t i = 0; !rc && i < batches->count; i++) {
        const struct batch_of_records *batch = &batches->items[i];
        int64_t scale = 0;
        while (batch->end_ns - batch->start_ns >= LENGTH_BELOW(scale))
            scale++;

        const int64_t values[] = {batch->last_row,
                                  batch->first_row,
                                  batch->row_count,
                                  batch->process_id,
                                  batch->start_ns,
                                  batch->end_ns,
                                  scale};
        sqlite3_bind_text(insert, 1, table, -1, SQLITE_STATIC);
        for (size_t v = 0; v < ARRAY_LENGTH(values); v++)
            sqlite3_bind_int64(insert, (int)v + 2, values[v]);
        sqlite3_step(insert);
        rc = sqlite3_reset(insert);
    }
    return rc;
}

/* A record that is stored late outdates the levels after it. Those at holes cannot be redone. */
static int store_memory_levels(sqlite3 *db, const struct batches *batches)
{
    static const char outdate[] =
        "DELETE FROM memory_levels WHERE process_id = ?1 AND time_ns > max(?2,"
        " coalesce((SELECT max(end_ns) FROM record_holes WHERE process_id = ?1), ?2))";
    int rc = 0;

    vec_for_each (batch, batches)
        rc = rc ?: query_integers(db, NULL, outdate, batch->process_id, batch->start_ns);
    vec_for_each (batch, batches)
        rc = rc ?: memory_levels_store(db, batch->process_id, batch->start_ns);
    return rc;
}

/* Another thread decodes every second share, up to any long gap in the rowids. */
static int map_in_shares(const struct scan *scan, const struct batches *made, int64_t row,
                         int64_t last)
{
    AUTO(rows_ahead_free) struct rows_ahead ahead = {0};
    int rc = 0;

    for (size_t before = SIZE_MAX;
         !rc && before != made->count && row < clamp(last, 0, LATEST) - 3 * ROWS_IN_A_SHARE;
         row += 2 * ROWS_IN_A_SHARE) {
        before = made->count;
        rows_ahead_add(&ahead, scan, row + 3 * ROWS_IN_A_SHARE, ROWS_IN_A_SHARE);
        rc = scan_range(scan, row + 1, row + 2 * ROWS_IN_A_SHARE, &ahead);
    }
    return rc ?: scan_range(scan, row + 1, last, &ahead);
}

static int map_rows(sqlite3 *db, const struct record_table *table, int64_t after, int64_t last)
{
    AUTO_FREE char *columns =
        xasprintf("rowid, %s, %s, %s", table->owner, table->start, table->length);
    struct map map = {0};
    int rc = 0;

    if (table->owners) {
        AUTO_FREE char *lookup = xasprintf("SELECT process_id FROM %s WHERE id = ?", table->owners);
        rc = sqlite3_prepare_v2(db, lookup, -1, &map.process_of, NULL);
    }
    rc = rc
             ?: map_in_shares(&(struct scan){db, table->name, columns, map_row, &map}, &map.batches,
                              after, last);
    sqlite3_finalize(map.process_of);
    rc = rc ?: store_batches(db, table->name, &map.batches);
    if (!rc && strcmp(table->name, "memory_records") == 0)
        rc = store_memory_levels(db, &map.batches);
    intern_free(&map.owners);
    intern_free(&map.filling);
    vec_free(&map.batches);
    return rc;
}

static int make_writable(sqlite3 *db)
{
    static const char stand_ins[] =
        "CREATE TEMP TABLE record_batches AS SELECT * FROM main.record_batches;"
        "CREATE UNIQUE INDEX temp.batches_by_row ON record_batches (records, last_row);"
        "CREATE INDEX temp.record_batches_by_time ON record_batches (records, process_id, scale, "
        "start_ns);"
        "CREATE TEMP TABLE memory_levels AS SELECT * FROM main.memory_levels;"
        "CREATE UNIQUE INDEX temp.levels_by_time ON memory_levels (process_id, time_ns, pool)";
    int rc = sqlite3_exec(db, "DELETE FROM record_batches WHERE 0", NULL, NULL, NULL);

    return rc == SQLITE_READONLY ? sqlite3_exec(db, stand_ins, NULL, NULL, NULL) : rc;
}

static int update_table(sqlite3 *db, const struct record_table *table)
{
    AUTO_FREE char *sql =
        xasprintf("SELECT (SELECT max(rowid) FROM %s),"
                  " (SELECT max(last_row) FROM record_batches WHERE records = '%s')",
                  table->name, table->name);
    AUTO_FREE char *forget =
        xasprintf("DELETE FROM record_batches WHERE records = '%s'", table->name);
    AUTO_FREE struct integers last = {0};
    int rc = query_integers(db, &last, sql, 0);

    if (rc || last.items[0] == last.items[1])
        return rc;
    if (last.items[0] > last.items[1])
        return make_writable(db) ?: map_rows(db, table, last.items[1], last.items[0]);
    /* A VACUUM has closed the gaps between the rowids. */
    return make_writable(db) ?: query_integers(db, NULL, forget, 0) ?: map_rows(db, table, 0, last.items[0]);
}

int batches_update(sqlite3 *db)
{
    int rc = sqlite3_exec(db, "SAVEPOINT batches", NULL, NULL, NULL);

    for_each_table(table) rc = rc ?: update_table(db, table);
    if (failure(db, rc))
        sqlite3_exec(db, "ROLLBACK TO batches; RELEASE batches", NULL, NULL, NULL);
    return rc ? -1 : failure(db, sqlite3_exec(db, "RELEASE batches", NULL, NULL, NULL));
}

/* A query over the batches `b` that overlap [?2, ?3) in process ?1, of the tables `names`. Without
 * the +, SQLite gives the index the range of ids, and not the times. */
static char *select_overlapping(const char *columns, const char *names)
{
    return xasprintf(
        "SELECT %s FROM processes p CROSS JOIN " SCALES " s CROSS JOIN record_batches b" BY_TIME
        " WHERE p.id BETWEEN ?1 AND coalesce(nullif(?1, 0), 1 << 62) AND records IN (%s)"
        " AND b.process_id = +p.id AND scale = s.column1 AND b.start_ns < ?3"
        " AND b.start_ns > ?2 - (1 << (24 + 4 * s.column1)) AND b.end_ns >= ?2",
        columns, names);
}

int batches_find(sqlite3 *db, const char *table, int64_t process_id, int64_t start_ns,
                 int64_t end_ns, struct batches *found)
{
    AUTO_FREE char *name = xasprintf("'%s'", table);
    AUTO_FREE char *sql =
        select_overlapping("first_row, last_row, row_count, p.id, b.start_ns, b.end_ns", name);
    AUTO_FREE struct integers rows = {0};
    int rc = query_integers(db, &rows, sql, process_id, clamp(start_ns, -LATEST, LATEST), end_ns);

    for (size_t i = 0; i < rows.count; i += 6) {
        const int64_t *row = &rows.items[i];
        vec_push(found, (struct batch_of_records){row[0], row[1], row[2], row[3], row[4], row[5]});
    }
    return failure(db, rc);
}

int64_t batches_last_start(sqlite3 *db, const char *table, int64_t process_id, int64_t time_ns)
{
    AUTO_FREE char *sql = xasprintf(
        "SELECT coalesce(max((SELECT max(start_ns) FROM record_batches" BY_TIME
        " WHERE records = '%s'"
        " AND process_id = ?1 AND scale = s.column1 AND start_ns < ?2)), ?3) FROM " SCALES " s",
        table);
    AUTO_FREE struct integers start = {0};

    query_integers(db, &start, sql, process_id, time_ns, INT64_MIN);
    return start.count ? start.items[0] : INT64_MIN;
}

int64_t records_at_most(sqlite3 *db)
{
    int64_t total = 0;

    for_each_table(table)
    {
        AUTO_FREE char *sql = xasprintf("SELECT max(rowid) FROM %s", table->name);
        int64_t rows = 0;
        trace_read_integer(db, sql, &rows);
        total += clamp(rows, 0, LATEST);
    }
    return total;
}

int64_t batches_count(sqlite3 *db, int64_t process_id, int64_t start_ns, int64_t end_ns)
{
    AUTO_FREE char *names = xstrdup("''");
    AUTO_FREE struct integers count = {0};

    for_each_table(table) text_append(&names, ", '%s'", table->name);

    AUTO_FREE char *sql =
        select_overlapping("total(row_count * 1.0 * (min(b.end_ns + 1, ?3) - max(b.start_ns, ?2))"
                           " / (b.end_ns + 1 - b.start_ns)) + 0.5",
                           names);
    query_integers(db, &count, sql, process_id, clamp(start_ns, -LATEST, LATEST), end_ns);
    return count.count ? clamp(count.items[0], 0, LATEST) : 0;
}

int64_t batches_reach(sqlite3 *db, int64_t process_id, int64_t from_ns, int64_t limit_ns,
                      int64_t records)
{
    int64_t at = clamp(from_ns, -LATEST, LATEST), last = clamp(limit_ns, -LATEST, LATEST);
    int64_t near_enough = records / 16, counted_to = INT64_MIN, count = 0;
    bool has_overshot = false;

    /* The stride doubles until it holds too many, and then halves. */
    for (int64_t stride = FINEST_REACH_NS << 10;
         stride >= FINEST_REACH_NS && !(has_overshot && records < near_enough);) {
        int64_t next = clamp(last, at - stride, at + stride);
        if (next != counted_to)
            count = batches_count(db, process_id, at < next ? at : next, at < next ? next : at);
        counted_to = next;
        if (count <= records && next == last)
            return limit_ns;
        has_overshot |= count > records;
        if (count <= records || stride == FINEST_REACH_NS) {
            at = next;
            records -= count;
        }
        stride = has_overshot ? stride / 2 : stride * 2;
    }
    return at;
}

static int delete_from_table(sqlite3 *db, const struct record_table *table, int64_t process_id,
                             const int64_t *hole, int64_t *deleted)
{
    AUTO_FREE char *owned = table->owners ? xasprintf("(SELECT process_id FROM %s WHERE id = %s)",
                                                      table->owners, table->owner)
                                          : xstrdup(table->owner);
    AUTO_FREE char *rows =
        xasprintf("%s WHERE rowid BETWEEN ?1 AND ?2 AND %s = ?3", table->name, owned);
    AUTO_FREE char *delete = xasprintf("DELETE FROM %s AND %s >= ?4 AND %s + max(%s, 1) <= ?5",
                                       rows, table->start, table->start, table->length);
    AUTO_FREE char *measure =
        xasprintf("SELECT min(rowid), max(rowid), count(*), min(%s), max(%s + max(%s, 0)) FROM %s",
                  table->start, table->start, table->length, rows);
    AUTO_FREE char *forget =
        xasprintf("DELETE FROM record_batches WHERE records = '%s' AND last_row = ?", table->name);
    AUTO_FREE struct batches batches = {0}, rests = {0};
    int64_t end_ns = hole[1];
    int rc = batches_find(db, table->name, process_id, hole[0], end_ns, &batches);

    /* The last change of detail holds beyond the hole. */
    if (strcmp(table->name, "detail_changes") == 0) {
        AUTO_FREE char *last = xasprintf("SELECT max(time_ns) FROM %s AND time_ns < ?4", rows);
        AUTO_FREE struct integers times = {0};
        end_ns = INT64_MIN;
        vec_for_each (batch, &batches)
            rc = rc
                     ?: query_integers(db, &times, last, batch->first_row, batch->last_row,
                                       process_id, hole[1]);
        vec_for_each (time_ns, &times)
            end_ns = *time_ns > end_ns ? *time_ns : end_ns;
    }
    for (size_t i = 0; !rc && i < batches.count; i++) {
        const struct batch_of_records *batch = &batches.items[i];
        AUTO_FREE struct integers rest = {0};
        rc = query_integers(db, NULL, delete, batch->first_row, batch->last_row, process_id,
                            hole[0], end_ns);
        if (rc || !sqlite3_changes(db))
            continue;
        *deleted += sqlite3_changes(db);
        rc = query_integers(db, NULL, forget, batch->last_row)
                 ?: query_integers(db, &rest, measure, batch->first_row, batch->last_row,
                                   process_id);
        if (!rc && rest.items[2])
            vec_push(&rests,
                     (struct batch_of_records){rest.items[0], rest.items[1], rest.items[2],
                                               process_id, clamp(rest.items[3], -LATEST, LATEST),
                                               clamp(rest.items[4], -LATEST, LATEST)});
    }
    return rc ?: store_batches(db, table->name, &rests);
}

static int delete_from_process(sqlite3 *db, int64_t id, int64_t start_ns, int64_t end_ns,
                               int64_t *deleted)
{
#define TOUCHING " FROM record_holes WHERE process_id = ?1 AND end_ns >= ?2 AND start_ns <= ?3"
    static const char join[] = "SELECT min(coalesce(min(start_ns), ?2), ?2),"
                               " max(coalesce(max(end_ns), ?3), ?3)" TOUCHING;
    static const char drop_levels[] =
        "DELETE FROM memory_levels WHERE process_id = ? AND time_ns > ? AND time_ns < ?";
    AUTO_FREE struct integers joined = {0};
    int rc = query_integers(db, &joined, join, id, start_ns, end_ns);

    if (rc)
        return rc;

    const int64_t *hole = joined.items;
    rc = memory_levels_store(db, id, hole[1])
             ?: query_integers(db, NULL, drop_levels, id, hole[0], hole[1])
             ?: query_integers(db, NULL, "DELETE" TOUCHING, id, hole[0], hole[1])
             ?: query_integers(db, NULL, "INSERT INTO record_holes VALUES (?, ?, ?)", id, hole[0], hole[1]);
    for_each_table(table) rc = rc ?: delete_from_table(db, table, id, hole, deleted);
    return rc;
}

int batches_delete(sqlite3 *db, int64_t process_id, int64_t start_ns, int64_t end_ns,
                   int64_t *deleted)
{
    static const char alive[] = "SELECT id FROM processes WHERE ?1 IN (0, id) AND start_ns < ?3"
                                " AND (end_ns > ?2 OR NOT complete)";
    AUTO_FREE struct integers ids = {0};

    if (batches_update(db))
        return -1;

    int rc = start_ns < end_ns ? query_integers(db, &ids, alive, process_id, start_ns, end_ns) : 0;
    vec_for_each (id, &ids)
        rc = rc ?: delete_from_process(db, *id, start_ns, end_ns, deleted);
    return rc ? error_set("cannot thin the trace: %s", sqlite3_errmsg(db)) : 0;
}

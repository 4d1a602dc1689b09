#include "store/scan.h"

#include "store/query.h"
#include "store/trace.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

/* A connection takes as long to open as a few thousand rows to decode. */
#define FEWEST_ROWS_AHEAD (1 << 14)
#define MOST_ROWS_AHEAD (1 << 19)

struct block_of_rows {
    struct scan scan; /* on a connection of its own; first, so that keep_row() finds the block */
    int64_t first, rows;
    int width;
    int64_t *values;
    int64_t decoded; /* rows; 0 after an error */
    pthread_t thread;
};

typedef void row_function(sqlite3_context *context, int count, sqlite3_value **values);

/*
 * Handing rows to an aggregate function takes SQLite far less time than returning them. With the
 * last column first, it parses a row's header at one go.
 */
static int select_from(const struct scan *scan, const char *source, row_function *function)
{
    const int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    const char *last = strrchr(scan->columns, ',');
    AUTO_FREE char *sql = xasprintf("SELECT take_row(%s, %.*s) FROM %s", last + 1,
                                    (int)(last - scan->columns), scan->columns, source);
    int rc = sqlite3_create_function(scan->db, "take_row", -1, flags, (void *)scan, NULL, function,
                                     sqlite3_result_null)
                 ?: sqlite3_exec(scan->db, sql, NULL, NULL, NULL);

    sqlite3_create_function(scan->db, "take_row", -1, flags, NULL, NULL, NULL, NULL);
    return rc;
}

static int select_between(const struct scan *scan, int64_t first, int64_t last,
                          row_function *function)
{
    AUTO_FREE char *source =
        xasprintf("%s WHERE rowid BETWEEN %" PRId64 " AND %" PRId64, scan->table, first, last);

    return first <= last ? select_from(scan, source, function) : 0;
}

static void take_row(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct scan *scan = sqlite3_user_data(context);
    struct column row[MOST_COLUMNS];

    for (int i = 0; i < count; i++)
        row[i ? i - 1 : count - 1] = column_of(values[i]);
    scan->take(scan->context, row);
}

static void keep_row(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct block_of_rows *block = sqlite3_user_data(context);

    /* A damaged table may repeat its rowids. */
    int64_t *row = block->values + MIN(block->decoded, block->rows - 1) * count;
    for (int i = 0; i < count; i++)
        row[i ? i - 1 : count - 1] = sqlite3_value_int64(values[i]);
    block->decoded++;
}

static void *decode(void *context)
{
    struct block_of_rows *block = context;

    if (select_between(&block->scan, block->first, block->first + block->rows - 1, keep_row))
        block->decoded = 0;
    sqlite3_close(block->scan.db);
    return NULL;
}

static void block_free(struct block_of_rows *block)
{
    free(block->values);
    free(block);
}

void rows_ahead_add(struct rows_ahead *ahead, const struct scan *scan, int64_t row, int64_t count)
{
    if (count < FEWEST_ROWS_AHEAD)
        return;

    AUTO_FREE char *sql =
        xasprintf("SELECT min(rowid, 1 << 62) - ?, %s FROM %s ORDER BY rowid DESC", scan->columns,
                  scan->table);
    sqlite3_stmt *rows_left = QUERY(scan->db, sql, row);
    int width = sqlite3_column_count(rows_left) - 1;
    int64_t rows = query_one(rows_left);
    rows = MIN(rows, MIN(count, MOST_ROWS_AHEAD));
    sqlite3 *own = NULL;
    if (rows < FEWEST_ROWS_AHEAD || !trace_open_again(scan->db, &own))
        return;

    /* From this thread's heap, since each other one would keep what is freed in it. */
    int64_t *values = xreallocarray(NULL, (size_t)(rows * width), sizeof(*values));
    struct block_of_rows *block = xcalloc(1, sizeof(*block));
    *block =
        (struct block_of_rows){{own, scan->table, scan->columns}, row + 1, rows, width, values};
    if (pthread_create(&block->thread, NULL, decode, block)) {
        sqlite3_close(own);
        block_free(block);
    } else {
        vec_push(ahead, block);
    }
}

void rows_ahead_free(struct rows_ahead *ahead)
{
    vec_for_each (block, ahead) {
        pthread_join((*block)->thread, NULL);
        block_free(*block);
    }
    vec_free(ahead);
}

/* A block with gaps or damage is left to the scan's own connection, which reports any error. */
static int take_block(const struct scan *scan, const struct block_of_rows *block, int64_t first,
                      int64_t last)
{
    struct column row[MOST_COLUMNS] = {0};

    if (block->decoded != block->rows)
        return select_between(scan, first, last, take_row);
    for (int64_t at = first - block->first; at <= last - block->first; at++) {
        for (int i = 0; i < block->width; i++)
            row[i].integer = block->values[at * block->width + i];
        scan->take(scan->context, row);
    }
    return 0;
}

int scan_range(const struct scan *scan, int64_t first, int64_t last, struct rows_ahead *ahead)
{
    size_t kept = 0;
    int rc = 0;

    vec_for_each (each, ahead) {
        struct block_of_rows *block = *each;
        int64_t from = MAX(first, block->first), to = MIN(last, block->first + block->rows - 1);
        if (rc || from > to || strcmp(block->scan.table, scan->table) != 0) {
            ahead->items[kept++] = block;
            continue;
        }
        rc = select_between(scan, first, from - 1, take_row);
        pthread_join(block->thread, NULL);
        rc = rc ?: take_block(scan, block, from, to);
        block_free(block);
        first = to + 1;
    }
    ahead->count = kept;
    return rc ?: select_between(scan, first, last, take_row);
}

int scan_all(const struct scan *scan, const char *order)
{
    AUTO_FREE char *source = xasprintf("(SELECT * FROM %s %s)", scan->table, order);

    return select_from(scan, source, take_row);
}

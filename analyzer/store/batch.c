#include "store/batch.h"

#include <string.h>

void batch_init(struct batch *batch, sqlite3 *db, const char *table, const char *row)
{
    *batch = (struct batch){.db = db, .table = table, .row = row};
    for (; *row; row++)
        batch->columns += *row == '?';
}

static int prepare(const struct batch *batch, size_t rows, sqlite3_stmt **statement)
{
    sqlite3_str *text = sqlite3_str_new(batch->db);

    /* OR FAIL spares SQLite a statement journal; any failure ends the transaction anyway. */
    sqlite3_str_appendf(text, "INSERT OR FAIL INTO %s VALUES %s", batch->table, batch->row);
    for (size_t i = 1; i < rows; i++)
        sqlite3_str_appendf(text, ", %s", batch->row);

    char *sql = sqlite3_str_finish(text);
    int rc = sql ? sqlite3_prepare_v2(batch->db, sql, -1, statement, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return rc;
}

static int insert(struct batch *batch, sqlite3_stmt **statement, size_t first, size_t rows)
{
    const int64_t *values = &batch->values[first * batch->columns];
    int rc = *statement ? SQLITE_OK : prepare(batch, rows, statement);

    if (rc != SQLITE_OK)
        return rc;
    for (size_t i = 0; i < rows * batch->columns; i++)
        sqlite3_bind_int64(*statement, (int)i + 1, values[i]);
    sqlite3_step(*statement);
    return sqlite3_reset(*statement);
}

int batch_add(struct batch *batch, const int64_t *values)
{
    memcpy(&batch->values[batch->rows * batch->columns], values, batch->columns * sizeof(*values));
    if (++batch->rows < BATCH_ROWS)
        return SQLITE_OK;
    batch->rows = 0;
    return insert(batch, &batch->insert_all, 0, BATCH_ROWS);
}

int batch_flush(struct batch *batch)
{
    int rc = SQLITE_OK;

    for (size_t i = 0; i < batch->rows && rc == SQLITE_OK; i++)
        rc = insert(batch, &batch->insert_one, i, 1);
    batch->rows = 0;
    return rc;
}

void batch_free(struct batch *batch)
{
    sqlite3_finalize(batch->insert_one);
    sqlite3_finalize(batch->insert_all);
}

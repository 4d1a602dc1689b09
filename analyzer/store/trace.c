#include "store/trace.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "store/schema.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#define SQLITE_MAGIC "SQLite format 3"
#define MAX_UNPACKED_BYTES (1 << 30)

/* The first bytes of an SQLite file. Numbers are big-endian. */
struct file_start {
    char magic[16];
    unsigned char unused[52];
    uint32_t application_id;
};

static int read_start(const char *path, bool *ours, bool *packed)
{
    struct file_start start = {0};
    struct stat status;

    if (stat(path, &status))
        return error_set("%s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set("%s: is %s", path,
                         S_ISDIR(status.st_mode) ? "a folder, not a trace" : "not a regular file");
    if (!status.st_size)
        return error_set("%s: is empty", path);

    gzFile file = gzopen(path, "rbe");
    if (!file)
        return error_set("%s: %s", path, strerror(errno));
    int size = gzread(file, &start, sizeof(start));
    *packed = !gzdirect(file);
    gzclose(file);
    if (size > 0 && size < (int)sizeof(start) && !strncmp(start.magic, SQLITE_MAGIC, (size_t)size))
        return error_set("%s: is truncated: it ends inside its header", path);
    *ours = !memcmp(start.magic, SQLITE_MAGIC, sizeof(start.magic)) &&
            be32toh(start.application_id) == SCHEMA_APPLICATION_ID;
    return 0;
}

int trace_recognise(const char *path, bool *ours)
{
    return read_start(path, ours, &(bool){0});
}

static int connect_to(const char *path, int flags, sqlite3 **db)
{
    /* SQLite gives names such as "file:x" and ":memory:" a meaning of its own. */
    AUTO_FREE char *name = xasprintf("%s%s", *path && *path != '/' ? "./" : "", path);
    int result = sqlite3_open_v2(name, db, flags | SQLITE_OPEN_NOMUTEX, NULL);

    if (result != SQLITE_OK) {
        int cause = sqlite3_system_errno(*db);
        return error_set("%s: %s", path, cause ? strerror(cause) : sqlite3_errmsg(*db));
    }
    sqlite3_busy_timeout(*db, TRACE_BUSY_TIMEOUT_MS);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_exec(*db, "PRAGMA cell_size_check = ON", NULL, NULL, NULL);
    return 0;
}

static int unpack(const char *path, sqlite3 *db, int64_t *size)
{
    gzFile file = gzopen(path, "rbe");
    unsigned char *bytes = NULL;
    int64_t capacity = 1 << 19;
    int rc = file ? 0 : error_set("%s: %s", path, strerror(errno)), state = Z_OK;

    for (*size = 0; !rc && !gzeof(file);) {
        capacity *= 2;
        unsigned char *larger =
            capacity <= MAX_UNPACKED_BYTES ? sqlite3_realloc64(bytes, (uint64_t)capacity) : NULL;
        if (!larger) {
            rc = error_set("%s: is too large to unpack in memory; run gunzip on it", path);
            break;
        }
        bytes = larger;
        *size += gzread(file, bytes + *size, (unsigned)(capacity - *size));
        gzerror(file, &state);
        if (state != Z_OK)
            rc = error_set("%s: is %s: gzip cannot unpack it", path,
                           state == Z_BUF_ERROR ? "truncated" : "damaged");
    }
    if (file)
        gzclose(file);
    if (rc)
        sqlite3_free(bytes);
    else if (sqlite3_deserialize(db, "main", bytes, *size, capacity,
                                 SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_READONLY))
        rc = error_set("%s: %s", path, sqlite3_errmsg(db));
    return rc;
}

int trace_read_integer(sqlite3 *db, const char *sql, int64_t *value)
{
    sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);

    if (result != SQLITE_OK)
        return result;
    if (sqlite3_step(statement) == SQLITE_ROW)
        *value = sqlite3_column_int64(statement, 0);
    return sqlite3_finalize(statement);
}

static int explain_failure(const char *path, sqlite3 *db)
{
    switch (sqlite3_errcode(db)) {
    case SQLITE_CORRUPT:
        return error_set("%s: is truncated or damaged: %s", path, sqlite3_errmsg(db));
    case SQLITE_NOTADB:
        return error_set("%s: is damaged, or is not a coldspot trace", path);
    default:
        return error_set("%s: %s", path, sqlite3_errmsg(db));
    }
}

/* Begins a transaction, so that nobody changes the file meanwhile. size -1: ask the system. */
static int check_contents(const char *path, sqlite3 *db, int64_t size)
{
    int64_t id = 0, version = 0, pages = 0, page_size = 0;
    struct stat status;

    if (sqlite3_exec(db, "BEGIN", NULL, NULL, NULL) ||
        trace_read_integer(db, "PRAGMA application_id", &id) ||
        trace_read_integer(db, "PRAGMA user_version", &version) ||
        trace_read_integer(db, "PRAGMA page_count", &pages) ||
        trace_read_integer(db, "PRAGMA page_size", &page_size))
        return explain_failure(path, db);
    if (size < 0)
        size = stat(path, &status) ? 0 : status.st_size;
    if (!size && !sqlite3_db_readonly(db, "main"))
        return 0;
    if (id != SCHEMA_APPLICATION_ID)
        return error_set("%s: is not a coldspot trace", path);
    if (version > SCHEMA_VERSION)
        return error_set("%s: has trace format %lld, from a newer coldspot; this one reads format "
                         "%d, so upgrade it",
                         path, (long long)version, SCHEMA_VERSION);
    if (version < 1)
        return error_set("%s: is damaged: it has no format version", path);
    if (size < pages * page_size)
        return error_set("%s: is truncated: it has %s of its %s bytes", path, text_count(size).text,
                         text_count(pages * page_size).text);
    return schema_check(db) ? error_set("%s: is damaged: %s", path, error_message()) : 0;
}

static int close_if_failed(int rc, sqlite3 **db)
{
    if (rc) {
        sqlite3_close(*db);
        *db = NULL;
    }
    return rc;
}

int trace_open(const char *path, sqlite3 **db)
{
    bool packed = false;
    int64_t size = -1;

    *db = NULL;
    if (read_start(path, &(bool){0}, &packed))
        return -1;

    int rc = packed ? trace_open_temporary(db) ?: unpack(path, *db, &size)
                    : connect_to(path, SQLITE_OPEN_READONLY, db);
    if (!rc)
        rc = check_contents(path, *db, size);
    if (!rc && schema_overlay(*db))
        rc = explain_failure(path, *db);
    return close_if_failed(rc, db);
}

bool trace_open_again(sqlite3 *db, sqlite3 **again)
{
    int has_moved = true;

    if (!sqlite3_threadsafe() || sqlite3_db_readonly(db, "main") != 1)
        return false;
    /* The first one's transaction keeps writers out, but another file may have taken its name. */
    if (!connect_to(sqlite3_db_filename(db, "main"), SQLITE_OPEN_READONLY, again))
        sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    return !close_if_failed(has_moved, again);
}

int trace_open_for_writing(const char *path, sqlite3 **db)
{
    struct stat status;

    *db = NULL;
    if (lstat(path, &status))
        return error_set("%s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set("%s: is not a regular file", path);

    int rc = connect_to(path, SQLITE_OPEN_READWRITE, db) ?: check_contents(path, *db, -1);
    if (!rc && sqlite3_exec(*db, "COMMIT", NULL, NULL, NULL))
        rc = explain_failure(path, *db);
    return close_if_failed(rc, db);
}

int trace_open_temporary(sqlite3 **db)
{
    int rc = connect_to("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, db);

    if (rc)
        error_record("cannot create a temporary database%s", error_message());
    return close_if_failed(rc, db);
}

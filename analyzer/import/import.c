#include "import/import.h"

#include "base/error.h"
#include "base/progress.h"
#include "import/kineto.h"
#include "import/nsys.h"
#include "import/refusal.h"

#define COLDSPOT_APPLICATION_ID 0x434F4C44

static int copy_own_trace(struct database *database, sqlite3 *into)
{
    sqlite3_backup *backup = sqlite3_backup_init(into, "main", database->db, "main");

    if (backup) {
        sqlite3_backup_step(backup, -1);
        if (sqlite3_backup_finish(backup) == SQLITE_OK)
            return 0;
    }
    return error_set("%s: cannot unpack this trace: %s", database->path, sqlite3_errmsg(into));
}

/* Reads the database if there is one, else the source as JSON. */
static int convert(struct source *source, struct database *database, sqlite3 *into)
{
    struct writer *writer;

    if (writer_open(into, &writer) < 0)
        return error_set("%s: %s", source->path, error_message());
    int rc = database ? nsys_import(database, writer) : kineto_import(source, writer);
    if (writer_close(writer) < 0)
        rc = error_set("%s: %s", source->path, error_message());
    return rc;
}

static int import_database(struct source *source, sqlite3 *into)
{
    struct database database;
    int rc = database_open(&database, source);

    if (rc < 0)
        goto done;
    if (database_application_id(source) == COLDSPOT_APPLICATION_ID)
        rc = source->gzipped || !source->file_size
                 ? copy_own_trace(&database, into)
                 : error_set("%s: is a coldspot trace already", source->path);
    else if (database_has_table(&database, "StringTable"))
        rc = error_set("%s: is an nvprof profile, which coldspot does not read; record the program "
                       "with `coldspot run` or `nsys profile`",
                       source->path);
    else if (nsys_recognise(&database))
        rc = convert(source, &database, into);
    else if (database.failed)
        rc = -1;
    else
        rc = error_set("%s: is a SQLite file, but not a coldspot trace or a Nsight Systems export",
                       source->path);
done:
    database_close(&database);
    return rc;
}

int import_file(const char *path, sqlite3 *into)
{
    struct source source;
    int rc = source_open(&source, path);

    if (rc < 0)
        goto done;
    if (database_recognise(&source))
        rc = import_database(&source, into);
    else if (kineto_recognise(&source))
        rc = convert(&source, NULL, into);
    else
        rc = refusal_explain(&source);
done:
    progress_clear();
    source_close(&source);
    return rc;
}

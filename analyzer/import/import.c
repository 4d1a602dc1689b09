#include "import/import.h"

#include "base/error.h"
#include "base/progress.h"
#include "import/kineto.h"
#include "import/nsys.h"
#include "import/refusal.h"
#include "store/schema.h"

/* Reads the database if there is one, else the source as JSON. */
static int convert(struct source *source, struct database *database, unsigned parts, sqlite3 *into)
{
    struct writer *writer;

    if (writer_open(into, &writer) < 0)
        return error_set("%s: %s", source->path, error_message());
    int rc = database ? nsys_import(database, parts, writer) : kineto_import(source, writer);
    if (writer_close(writer) < 0)
        rc = error_set("%s: %s", source->path, error_message());
    return rc;
}

static int import_database(struct source *source, unsigned parts, sqlite3 *into)
{
    struct database database;
    int rc = database_open(&database, source);

    if (rc < 0)
        goto done;
    if (database_application_id(source) == SCHEMA_APPLICATION_ID)
        rc = error_set("%s: is a coldspot trace, which must be read from a file", source->path);
    else if (database_has_table(&database, "StringTable"))
        rc = error_set("%s: is an nvprof profile, which coldspot does not read; record the program "
                       "with `coldspot run` or `nsys profile`",
                       source->path);
    else if (nsys_recognise(&database))
        rc = convert(source, &database, parts, into);
    else if (database.failed)
        rc = -1;
    else
        rc = error_set("%s: is a SQLite file, but not a coldspot trace or an Nsight Systems export",
                       source->path);
done:
    database_close(&database);
    return rc;
}

int import_file(const char *path, sqlite3 *into)
{
    return import_file_parts(path, IMPORT_EVERYTHING, into);
}

int import_file_parts(const char *path, unsigned parts, sqlite3 *into)
{
    struct source source;
    int rc = source_open(&source, path);

    if (rc < 0)
        goto done;
    if (database_recognise(&source))
        rc = import_database(&source, parts, into);
    else if (kineto_recognise(&source))
        rc = convert(&source, NULL, parts, into);
    else
        rc = refusal_explain(&source);
done:
    progress_clear();
    source_close(&source);
    return rc;
}

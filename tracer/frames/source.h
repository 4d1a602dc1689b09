/* Tells the user's own Python files from those of libraries, and names a notebook's cells. */
#ifndef COLDSPOT_FRAMES_SOURCE_H
#define COLDSPOT_FRAMES_SOURCE_H

#define SOURCE_CELL_CAPACITY 16
#define SOURCE_PATH_CAPACITY 1024
#define SOURCE_SITE_CAPACITY (SOURCE_PATH_CAPACITY + 16)

/* A site is the innermost frame of the highest kind on the stack. */
enum source_kind {
    SOURCE_LIBRARY,
    SOURCE_TYPED,     /* python -c or standard input, but also much generated code */
    SOURCE_INSTALLED, /* the package that was run, which may in turn run the user's own files */
    SOURCE_USER,
};

/* From any thread. */
enum source_kind source_kind_of(const char *path);

/* What a site calls the file: its path, or "cell 3", which is written to `cell`. From any thread.
 */
const char *source_name_of(const char *path, char cell[SOURCE_CELL_CAPACITY]);

/* Writes "file:line". From any thread. */
void source_write_site(const char *path, int line, char site[SOURCE_SITE_CAPACITY]);

/* The rest take one caller at a time. */

/* Counts all paths that begin with `prefix` as libraries'. */
void source_add_library_prefix(const char *prefix);

/* Counts all paths that hold `part` as the installed program's. */
void source_add_program_part(const char *part);

/* Notes that the code of a notebook's cell is compiled under this path. */
void source_add_cell(const char *path, unsigned number);

#endif

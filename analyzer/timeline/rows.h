/* What load.c, which picks rows, shares with rows.c, which reads them. */
#ifndef COLDSPOT_TIMELINE_ROWS_H
#define COLDSPOT_TIMELINE_ROWS_H

#include "store/scan.h"
#include "timeline/timeline.h"

/* The first of row_tables, whose rows others refer to. */
enum row_table {
    ROWS_OF_STRINGS,
    ROWS_OF_PROCESSES,
    ROWS_OF_THREADS,
    ROWS_OF_STREAMS,
    ROWS_OF_SHAPES,
    ROWS_OF_FRAMES,
    ROWS_OF_PYTHON_FRAMES,
    ROWS_OF_PLACES,
    NO_OWNER,
    ROW_TABLE_COUNT = 25
};

/* Which of a table's rows a window needs. */
enum need {
    ALWAYS,
    IN_ORDER,   /* all, by id */
    WHEN_NAMED, /* by another row */
    IF_OVERLAPPING,
    IF_INSIDE,
    IF_NEAR,    /* running totals */
    IF_IN_FORCE /* those inside, and the last before */
};

enum {
    RECENT_IDS = 1024
};

/* What a row's id stands for. */
struct referent {
    int64_t id;
    const void *object;
    uint32_t process, index;
};

struct referents {
    struct referent *items; /* by id, unless they are fetched */
    size_t count, capacity;
    sqlite3_stmt *fetch;         /* gives the row with an id; NULL if all have been read */
    struct intern positions;     /* each fetched id, with its index + 1 */
    uint32_t recent[RECENT_IDS]; /* by an id's low bits: the index where it was last found */
};

struct loader {
    struct timeline *timeline;
    int64_t process_id; /* whose records are wanted; 0: all */
    int64_t break_name; /* if not 0, a string's id: only graph breaks are wanted */
    /* The row that is being read, and whose it is as far as its table tells. */
    struct cursor {
        const struct column *row;
        const struct referent *owner;
        struct process *process;
        struct thread *thread;
    } at;
    const char *no_text;
    struct referents known[NO_OWNER];
    int depth;       /* of fetches */
    bool has_failed; /* in a fetch */
    int64_t rows_out_of_range;
};

struct table {
    const char *name, *columns; /* column 0 is the owner's id, where there is one */
    void (*read)(struct loader *loader);
    enum row_table owner;
    enum need need;
    bool is_timed; /* column 1 is a time */
};

/* In order of dependence. */
extern const struct table row_tables[ROW_TABLE_COUNT];

void loader_take_row(struct loader *loader, const struct table *table, const struct column *row);

/* Reads a row that no record may name. */
void loader_fetch(struct loader *loader, enum row_table table, int64_t id);

#endif

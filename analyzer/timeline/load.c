/* Picks the rows of a trace that a timeline needs: all, or those of some windows. */
#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "store/batches.h"
#include "store/query.h"
#include "timeline/link.h"
#include "timeline/rows.h"
#include "timeline/sockets.h"

#define ROWS_PER_PROGRESS 65536
/* Running totals are read this far around a window, to have one on each side of it. */
#define TOTALS_MARGIN (1 * SECONDS)
/* Work that a window launched is looked for until none has run for this long. */
#define LONGEST_GPU_PAUSE (20 * MILLISECONDS)

/* Correlations count up, and wrap around. */
struct correlations {
    uint32_t first, last;
    bool any;
};

struct picker {
    struct loader loader;
    sqlite3 *db;
    const struct intervals *windows; /* NULL: the whole trace */
    const struct table *table;
    const struct intervals *wanted; /* the times to read from the table; NULL: all */
    struct correlations launched;   /* if any, only their work that starts in `wanted` is read */
    int64_t limit_ns;               /* and only if it ends by then, before the next window */
    int64_t rows_read;
    struct rows_ahead ahead, *for_next; /* for this load, and NULL unless one follows */
};

static bool is_wanted(const struct picker *picker, const struct column *row)
{
    const struct intervals *wanted = picker->wanted;
    const struct correlations *launched = &picker->launched;
    int64_t start_ns = row[1].integer;
    int64_t length_ns = picker->table->need == IF_OVERLAPPING ? row[2].integer : 0;
    size_t next = vec_first_reaching(wanted, start_ns);

    if (next == wanted->count || start_ns < -TIMELINE_LIMIT ||
        (picker->loader.break_name && row[5].integer != picker->loader.break_name))
        return false;
    if (launched->any)
        return wanted->items[next].start_ns <= start_ns &&
               length_ns <= picker->limit_ns - start_ns &&
               (uint32_t)row[3].integer - launched->first <= launched->last - launched->first;
    return wanted->items[next].start_ns - start_ns < max64(length_ns, 1);
}

static void read_row(void *context, const struct column *row)
{
    struct picker *picker = context;

    if (!picker->wanted || is_wanted(picker, row))
        loader_take_row(&picker->loader, picker->table, row);
    if (++picker->rows_read % ROWS_PER_PROGRESS == 0)
        progress_update("Reading records", picker->rows_read, 0);
}

static int report_damage(const struct picker *picker, int rc)
{
    if (!rc && !picker->loader.has_failed)
        return 0;
    return error_set("its table %s is damaged: %s", picker->table->name,
                     rc ? sqlite3_errmsg(picker->db) : "a row that it refers to cannot be read");
}

static int read_all(struct picker *picker)
{
    const struct table *table = picker->table;
    bool by_id = table->need == IN_ORDER || table->need == WHEN_NAMED;
    struct scan scan = {picker->db, table->name, table->columns, read_row, picker};

    return report_damage(picker, scan_all(&scan, by_id ? "ORDER BY id" : ""));
}

static int read_during(struct picker *picker, int64_t process_id, const struct intervals *wanted)
{
    const struct table *table = picker->table;
    struct scan scan = {picker->db, table->name, table->columns, read_row, picker};
    /* Changes of detail hold text, and rows outside the windows are no guide to the next one. */
    bool reads_ahead = picker->for_next && table->need != IF_IN_FORCE && !picker->launched.any &&
                       !picker->loader.break_name;
    AUTO_FREE struct batches batches = {0};
    AUTO_FREE struct intervals rowids = {0};
    int rc = 0;

    vec_for_each (each, wanted)
        if (batches_find(picker->db, table->name, process_id, each->start_ns, each->end_ns,
                         &batches))
            return -1;
    vec_for_each (batch, &batches)
        vec_push(&rowids,
                 (struct interval){batch->first_row, min64(batch->last_row, INT64_MAX - 1) + 1});
    intervals_merge(&rowids);
    picker->wanted = wanted;
    picker->loader.process_id = process_id;
    vec_for_each (run, &rowids) {
        rc = rc ?: scan_range(&scan, run->start_ns, run->end_ns - 1, &picker->ahead);
        if (reads_ahead && run->start_ns > 0)
            rows_ahead_add(picker->for_next, &scan, run->end_ns - 1, DURATION(run));
    }
    picker->wanted = NULL;
    return report_damage(picker, rc);
}

static int read_windows(struct picker *picker, int64_t process_id)
{
    const struct table *table = picker->table;
    int64_t margin_ns = table->need == IF_NEAR ? TOTALS_MARGIN : 0;
    AUTO_FREE struct intervals wanted = {0};

    vec_for_each (window, picker->windows) {
        int64_t start_ns = window->start_ns - margin_ns;
        if (table->need == IF_IN_FORCE)
            start_ns = max64(batches_last_start(picker->db, table->name, process_id, start_ns),
                             -TIMELINE_LIMIT);
        intervals_add(&wanted, start_ns, window->end_ns + margin_ns);
    }
    intervals_merge(&wanted);
    return read_during(picker, process_id, &wanted);
}

static bool has_records_loaded(const struct process *process, int64_t process_id)
{
    return !process_id || process->id == process_id;
}

static int read_table(struct picker *picker, const struct table *table, int64_t process_id)
{
    int rc = 0;

    picker->table = table;
    if (!picker->windows || table->need < WHEN_NAMED)
        return read_all(picker);
    if (table->need == WHEN_NAMED) {
        AUTO_FREE char *sql =
            xasprintf("SELECT %s FROM %s WHERE id = ?", table->columns, table->name);
        sqlite3_stmt **fetch = &picker->loader.known[table - row_tables].fetch;
        return report_damage(picker, sqlite3_prepare_v2(picker->db, sql, -1, fetch, NULL));
    }
    if (table->need != IF_IN_FORCE)
        return read_windows(picker, process_id);
    vec_for_each (process, &picker->loader.timeline->processes)
        if (has_records_loaded(process, process_id))
            rc = rc ?: read_windows(picker, process->id);
    return rc;
}

/* For each window, the correlations of the calls in it that gave the GPU work. */
static struct correlations *find_launched(const struct intervals *windows,
                                          const struct process *process)
{
    struct correlations *all = xcalloc(windows->count + 1, sizeof(*all));

    vec_for_each (thread, &process->threads)
        vec_for_each (call, &thread->calls) {
            struct correlations *found = &all[vec_first_reaching(windows, call->start_ns)];
            uint32_t id = call->correlation;
            if (!id || !call_kind_submits(call->kind))
                continue;
            found->first = found->any && (int32_t)(id - found->first) > 0 ? found->first : id;
            found->last = found->any && (int32_t)(id - found->last) < 0 ? found->last : id;
            found->any = true;
        }
    return all;
}

/* Reads the work that was launched in a window and ran in the hole after it. */
static int read_queued_work(struct picker *picker, struct process *process)
{
    const struct intervals *windows = picker->windows;
    AUTO_FREE struct correlations *launched = find_launched(windows, process);
    int rc = 0;

    for (size_t w = 0; w < windows->count; w++) {
        picker->limit_ns = w + 1 < windows->count ? windows->items[w + 1].start_ns : TIMELINE_LIMIT;
        struct interval slice = {0, windows->items[w].end_ns};
        int64_t reach_ns = slice.end_ns;
        size_t seen = 0;

        picker->launched = launched[w];
        while (!rc && launched[w].any) {
            for (; seen < process->gpu_ops.count; seen++)
                if (process->gpu_ops.items[seen].start_ns < slice.end_ns)
                    reach_ns = max64(reach_ns, process->gpu_ops.items[seen].end_ns);
            slice = (struct interval){slice.end_ns,
                                      min64(reach_ns + LONGEST_GPU_PAUSE, picker->limit_ns)};
            if (DURATION(&slice) <= 0)
                break;
            for (const struct table *table = row_tables; table < row_tables + ROW_TABLE_COUNT;
                 table++) {
                picker->table = table;
                if (table->owner == ROWS_OF_STREAMS)
                    rc = rc ?: read_during(picker, process->id, &(struct intervals){&slice, 1});
            }
        }
    }
    picker->launched.any = false;
    return rc;
}

/* A graph break is noted once, in warm-up, and then costs every step. */
static int read_graph_breaks(struct picker *picker, const struct process *process)
{
    sqlite3 *db = picker->db;
    AUTO_FREE struct intervals unread = {0};
    int rc = 0;

    if (!picker->windows->count || !process_property(process, PROPERTY_VERSION, "torch"))
        return 0;

    int64_t warm_ns =
        query_one(QUERY(db, "SELECT warm_ns FROM summed WHERE process_id = ?", process->id));
    intervals_subtract(
        (struct interval){process->start_ns, warm_ns ?: vec_last(picker->windows)->start_ns},
        picker->windows, &unread);
    if (!unread.count)
        return 0;
    picker->loader.break_name =
        query_one(QUERY(db, "SELECT id FROM strings WHERE text = 'graph_break'", 0));
    for (picker->table = row_tables; picker->table < row_tables + ROW_TABLE_COUNT; picker->table++)
        if (picker->loader.break_name && text_is(picker->table->name, "span_records"))
            rc = read_during(picker, process->id, &unread);
    picker->loader.break_name = 0;
    return rc;
}

static int thread_compare(const void *a, const void *b)
{
    return COMPARE(((const struct thread *)a)->id, ((const struct thread *)b)->id);
}

static bool has_any(sqlite3 *db, const char *table, const struct process *process)
{
    return batches_last_start(db, table, process->id, INT64_MAX) != INT64_MIN;
}

/* Thinning may have left only its sums. Those of pid 0 are of many processes, and so of none. */
#define HAS_SUM(db, measure, process)                                                     \
    ((process)->pid &&                                                                    \
     query_one(QUERY(db,                                                                  \
                     "SELECT 1 FROM summary_records JOIN summary_sums ON summary_id = id" \
                     " WHERE process_id = ? AND measure = '" measure "'",                 \
                     (process)->id)))

/* Reads what reaches from the process's holes into its loaded time. */
static int carry_over(struct picker *picker, struct process *process)
{
    static const char main_thread[] =
        "SELECT id FROM threads WHERE process_id = ? AND tid = ? LIMIT 1";
    AUTO_FREE struct integers ids = {0};
    sqlite3 *db = picker->db;
    int rc = 0;

    process->has_calls = has_any(db, "call_records", process) || HAS_SUM(db, "calls", process);
    process->has_gpu_ops = has_any(db, "kernel_records", process) ||
                           has_any(db, "transfer_records", process) ||
                           HAS_SUM(db, "kernels", process);
    if (COVERED(&process->holes, process) == DURATION(process) && !process->threads.count)
        return rc;
    vec_for_each (hole, &process->holes)
        if (!rc && hole->end_ns < process->end_ns &&
            memory_levels_at(db, process->id, hole->end_ns, &process->memory_levels))
            rc = error_set("its memory records are damaged: %s", sqlite3_errmsg(db));
    if (rc || !picker->windows)
        return rc;
    if (!query_integers(db, &ids, main_thread, process->id, process->pid) && ids.count)
        loader_fetch(&picker->loader, ROWS_OF_THREADS, ids.items[0]);
    return read_queued_work(picker, process) ?: read_graph_breaks(picker, process);
}

static void find_holes(const struct timeline *timeline, struct process *process)
{
    size_t kept = 0;

    intervals_add_all(&process->holes, &timeline->holes);
    intervals_merge(&process->holes);
    vec_for_each (hole, &process->holes)
        if (OVERLAP(hole, process))
            process->holes.items[kept++] = *hole;
    process->holes.count = kept;
}

static int read_trace(struct picker *picker, int64_t process_id)
{
    struct timeline *timeline = picker->loader.timeline;
    int rc = picker->windows ? batches_update(picker->db) : 0;

    for (size_t i = 0; !rc && i < ROW_TABLE_COUNT; i++)
        rc = read_table(picker, &row_tables[i], process_id);
    vec_for_each (process, &timeline->processes) {
        find_holes(timeline, process);
        if (!rc && process->holes.count && !picker->windows)
            rc = batches_update(picker->db);
        if (!rc && process->holes.count && has_records_loaded(process, process_id))
            rc = carry_over(picker, process);
        vec_order(&process->threads, thread_compare);
    }
    for (struct referents *known = picker->loader.known; known < picker->loader.known + NO_OWNER;
         known++) {
        sqlite3_finalize(known->fetch);
        intern_free(&known->positions);
        free(known->items);
    }
    rows_ahead_free(&picker->ahead);
    return rc;
}

/* Clamped to the limit, such records would pile up at one moment and pass for a real step. */
static void note_rows_out_of_range(const struct loader *loader)
{
    static const char message[] =
        "Records more than 104 days from the trace's start are left out: the program ran that "
        "long, or a host's clock is wrong. `coldspot sql` still shows them";

    if (loader->rows_out_of_range)
        vec_push(&loader->timeline->notices,
                 (struct notice){-1, loader->rows_out_of_range, 0, NOTICE_OTHER,
                                 timeline_keep_text(loader->timeline, message)});
}

static int load(sqlite3 *db, const struct intervals *windows, int64_t process_id,
                struct rows_ahead *ahead, struct timeline **result)
{
    struct timeline *timeline = xcalloc(1, sizeof(*timeline));
    struct picker picker = {{timeline, .no_text = timeline_keep_text(timeline, "")}, db, windows};

    if (ahead) {
        picker.ahead = *ahead;
        picker.for_next = ahead;
        *ahead = (struct rows_ahead){0};
    }
    timeline->source = picker.loader.no_text;
    if (windows)
        intervals_subtract(ALL_TIME, windows, &timeline->holes);
    /* One snapshot, since the trace of a running program grows. */
    sqlite3_exec(db, "SAVEPOINT timeline", NULL, NULL, NULL);
    int rc = read_trace(&picker, process_id);
    sqlite3_exec(db, "RELEASE timeline", NULL, NULL, NULL);
    note_rows_out_of_range(&picker.loader);
    timeline_link_sockets(timeline);
    vec_for_each (process, &timeline->processes) {
        process_link(process);
        missing_kernels_note(timeline, process);
    }
    progress_clear();
    if (rc != 0)
        timeline_free(timeline);
    *result = rc == 0 ? timeline : NULL;
    return rc;
}

int timeline_load(sqlite3 *db, struct timeline **timeline)
{
    return load(db, NULL, 0, NULL, timeline);
}

int timeline_load_windows(sqlite3 *db, const struct intervals *windows, int64_t process_id,
                          struct rows_ahead *ahead, struct timeline **timeline)
{
    AUTO_FREE struct intervals bounded = {0};

    vec_for_each (window, windows)
        intervals_add(&bounded, max64(window->start_ns, -TIMELINE_LIMIT),
                      min64(window->end_ns, TIMELINE_LIMIT));
    return load(db, &bounded, process_id, ahead, timeline);
}

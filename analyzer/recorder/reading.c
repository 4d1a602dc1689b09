#include "recorder/reading.h"

#include "base/error.h"
#include "recorder/progress.h"
#include "recorder/recorder.h"
#include "recorder/scope_rows.h"
#include "store/batches.h"
#include "store/query.h"
#include "store/schema.h"

/* A million records take about 100 MB, and half a second. */
#define MOST_RECORDS_LOADED_WHOLE 1500000
#define OPENING_RECORDS 150000 /* beyond the first steps */
#define INCIDENT_RECORDS 300000
#define NEWEST_RECORDS 250000
#define MOST_INCIDENTS 200
#define LAST_FORMAT_WITHOUT_SUMS 2
#define ROWS_OF "SELECT sum(row_count) FROM record_batches WHERE records = "
/* At `watch` a step has a few records, but explaining it takes the memory of this many more. */
#define RECORDS_PER_STEP 14
#define MOST_RECORDS_OF_ANY_STEPS (MOST_RECORDS_LOADED_WHOLE / (1 + RECORDS_PER_STEP))
#define OPENING_STEPS 2000
#define NEWEST_STEPS 5000
/* A thinned trace cannot be read whole in any case. */
#define MOST_RECORDS_BESIDE_THINNED 200000

/* Or of the next that is not thinned. `otherwise` if there is none, or it is not a later step. */
static int64_t start_of_step(sqlite3 *db, int64_t process_id, int64_t step, int64_t otherwise)
{
    static const char sql[] =
        "SELECT start_ns FROM steps WHERE process_id = ?1 AND step >= ?2 AND ?2 > 0 ORDER BY step";

    return query_one(QUERY(db, sql, process_id, step)) ?: otherwise;
}

/* The memory that the trace's records take with their stored steps, over what they take alone. */
static double weight_of_records(sqlite3 *db)
{
    int64_t steps = query_one(QUERY(db, "SELECT count(*) FROM steps", 0));
    int64_t records = batches_count(db, 0, INT64_MIN, INT64_MAX);

    return 1 + (double)(RECORDS_PER_STEP * steps) / (double)max64(records, 1);
}

static int add_incidents(sqlite3 *db, double weight, struct intervals *windows)
{
    /* The costliest of each cause come first, so that the report has evidence for every one. */
    sqlite3_stmt *rows = QUERY(
        db,
        "SELECT keep_from_ns, keep_to_ns FROM incident_records WHERE keep_to_ns > keep_from_ns"
        " ORDER BY row_number() OVER (PARTITION BY cause, reason ORDER BY cost_ns DESC) > 2,"
        " cost_ns DESC LIMIT ?",
        MOST_INCIDENTS);
    int64_t spent = 0;

    while (spent < INCIDENT_RECORDS && query_next(rows)) {
        struct interval evidence = {query_integer(rows, 0), query_integer(rows, 1)};
        int64_t records =
            (int64_t)(weight * (double)batches_count(db, 0, evidence.start_ns, evidence.end_ns));
        if (records > MOST_RECORDS_LOADED_WHOLE)
            continue;
        spent += records;
        vec_push(windows, evidence);
    }
    return query_end(db, rows);
}

/* Leaves the windows empty if no steps are summed. */
static int choose_windows(sqlite3 *db, struct intervals *windows)
{
    AUTO(progress_free) struct progress_list summed = {0};

    if (recorder_catch_up(db) || progress_load(db, &summed))
        return -1;

    int64_t end_ns = summed.items->end_ns, warm_ns = INT64_MAX;
    double weight = weight_of_records(db);
    int64_t newest_ns = batches_reach(db, 0, end_ns, 0, (int64_t)(NEWEST_RECORDS / weight));
    int64_t opened_ns = end_ns;
    vec_for_each (process, &summed) {
        int64_t id = process->process_id;
        opened_ns = min64(opened_ns, start_of_step(db, id, OPENING_STEPS, end_ns));
        newest_ns = max64(newest_ns, start_of_step(db, id, process->mark.step - NEWEST_STEPS, 0));
    }
    vec_for_each (process, &summed) {
        if (process->process_id == DISCOVERY)
            continue;
        if (process->mark.time_ns < process->end_ns)
            newest_ns = min64(newest_ns,
                              process->mark.step ? process->look_back_ns : process->mark.time_ns);
        if (!process->mark.step)
            continue;
        warm_ns = min64(warm_ns, process->first_steps.end_ns);
        vec_push(windows, (struct interval){
                              query_one(QUERY(db, "SELECT start_ns FROM processes WHERE id = ?",
                                              process->process_id)),
                              process->first_steps.end_ns});
    }
    if (!windows->count)
        return 0;
    vec_push(windows, (struct interval){-TIMELINE_LIMIT,
                                        batches_reach(db, 0, warm_ns, opened_ns,
                                                      (int64_t)(OPENING_RECORDS / weight))});
    vec_push(windows, (struct interval){newest_ns, TIMELINE_LIMIT});

    int rc = add_incidents(db, weight, windows);
    intervals_merge(windows);
    return rc;
}

int reading_prepare(sqlite3 *db)
{
    static const char is_fresh[] = "SELECT NOT EXISTS (SELECT 1 FROM summed WHERE process_id)"
                                   " AND NOT EXISTS (SELECT 1 FROM record_holes)"
                                   " AND NOT EXISTS (SELECT 1 FROM sqlite_temp_master)";

    if (records_at_most(db) <= MOST_RECORDS_OF_ANY_STEPS || !query_one(QUERY(db, is_fresh, 0)) ||
        sqlite3_exec(db, "DELETE FROM summed WHERE 0", NULL, NULL, NULL) != SQLITE_READONLY)
        return 0;
    return schema_overlay_from(db, LAST_FORMAT_WITHOUT_SUMS) ? error_set("%s", sqlite3_errmsg(db))
                                                             : 0;
}

static bool is_long(sqlite3 *db)
{
    int64_t most = query_one(QUERY(db, "SELECT records FROM thinning", 0))
                       ? MOST_RECORDS_BESIDE_THINNED
                       : MOST_RECORDS_LOADED_WHOLE;
    int64_t bound = records_at_most(db),
            steps = query_one(QUERY(db, "SELECT count(*) FROM steps", 0));

    /* An exact count may take a reading of every record. */
    if (bound <= MOST_RECORDS_OF_ANY_STEPS ||
        (bound <= most && bound + RECORDS_PER_STEP * steps <= MOST_RECORDS_LOADED_WHOLE))
        return false;
    if (batches_update(db))
        return true;

    int64_t records = batches_count(db, 0, INT64_MIN, INT64_MAX);
    return records > most || records + RECORDS_PER_STEP * steps > MOST_RECORDS_LOADED_WHOLE;
}

/* Steps that nobody has summed show only once their records are loaded. */
static bool has_too_many_steps(sqlite3 *db, const struct timeline *timeline)
{
    static const char is_summed[] =
        "SELECT min(reach_ns >= end_ns) FROM summed JOIN processes ON id = process_id";
    int64_t records = min64(records_at_most(db), MOST_RECORDS_LOADED_WHOLE);

    if (records <= MOST_RECORDS_OF_ANY_STEPS || timeline->holes.count ||
        query_one(QUERY(db, is_summed, 0)))
        return false;
    vec_for_each (process, &timeline->processes) {
        AUTO(scopes_free) struct scopes scopes = scopes_find(timeline, process, NULL);
        records += RECORDS_PER_STEP * (int64_t)scopes.steps.count;
    }
    return records > MOST_RECORDS_LOADED_WHOLE;
}

int reading_load_highlights(sqlite3 *db, struct timeline **timeline)
{
    AUTO_FREE struct intervals windows = {0};

    if (!is_long(db)) {
        if (timeline_load(db, timeline))
            return -1;
        if (!has_too_many_steps(db, *timeline))
            return 0;
        timeline_free(*timeline);
        *timeline = NULL;
    }
    if (choose_windows(db, &windows))
        return -1;
    if (!windows.count)
        return timeline_load(db, timeline);
    if (timeline_load_windows(db, &windows, 0, NULL, timeline))
        return -1;
    (*timeline)->kernel_count = query_one(QUERY(db, ROWS_OF "'kernel_records'", 0));
    (*timeline)->call_count = query_one(QUERY(db, ROWS_OF "'call_records'", 0));
    return 0;
}

static void guide_by_sums(sqlite3 *db, const struct process *process, const struct progress *summed,
                          struct step_guide *guide)
{
    AUTO_FREE struct intervals loaded = {0};

    guide->choice = xstrdup(summed->choice);
    guide->is_final = true;
    guide->startup_end_ns = query_one(
        QUERY(db, "SELECT end_ns FROM steps WHERE process_id = ? AND step = -1", process->id));
    intervals_subtract(ALL_TIME, &process->holes, &loaded);
    vec_for_each (stretch, &loaded) {
        struct step_anchor anchor = scope_rows_anchor(db, process->id, stretch->start_ns);
        if (anchor.time_ns < stretch->end_ns && anchor.time_ns != summed->mark.time_ns)
            vec_push(&guide->anchors, anchor);
    }
    vec_push(&guide->anchors, (struct step_anchor){summed->mark.time_ns, summed->mark.step});
    vec_order(&guide->anchors, time_compare);
}

/* Without sums of these steps, only all the records show which they are. */
static void guide_by_records(const struct timeline *all, size_t process, const char *step_prefix,
                             struct step_guide *guide)
{
    AUTO(scopes_free)
    struct scopes scopes = scopes_find(all, &all->processes.items[process], step_prefix);

    guide->choice = scopes.choice && !step_prefix ? xstrdup(scopes.choice) : NULL;
    guide->is_final = true;
    guide->startup_end_ns = scopes.startup.end_ns;
    vec_for_each (step, &scopes.steps)
        vec_push(&guide->anchors, (struct step_anchor){step->start_ns, step->index});
}

static int find_guides(sqlite3 *db, const struct timeline *timeline, const char *step_prefix,
                       struct step_guide *guides)
{
    AUTO(progress_free) struct progress_list summed = {0};
    struct timeline *all = NULL;
    bool has_sums = false;

    if (!step_prefix && ((is_long(db) && recorder_catch_up(db)) || progress_load(db, &summed)))
        return -1;
    vec_for_each (process, &timeline->processes) {
        const struct progress *own = progress_of(&summed, process->id);
        has_sums |= own != NULL;
        if (own && own->choice && process->holes.count)
            guide_by_sums(db, process, own, &guides[process - timeline->processes.items]);
    }
    if (has_sums || !timeline->holes.count)
        return 0;
    if (timeline_load(db, &all))
        return -1;
    for (size_t i = 0; i < timeline->processes.count && i < all->processes.count; i++)
        guide_by_records(all, i, step_prefix, &guides[i]);
    timeline_free(all);
    return 0;
}

int reading_analyse(sqlite3 *db, const struct timeline *timeline, const char *step_prefix,
                    bool one_of_many, struct analysis **analysis)
{
    AUTO_FREE struct step_guide *guides = xcalloc(timeline->processes.count + 1, sizeof(*guides));
    bool has_holes = false;

    vec_for_each (process, &timeline->processes)
        has_holes |= process->holes.count > 0;

    int rc = has_holes ? find_guides(db, timeline, step_prefix, guides) : 0;
    rc = rc ?: analysis_run(timeline, guides, step_prefix, one_of_many, analysis);
    for (size_t i = 0; i < timeline->processes.count; i++) {
        free((char *)guides[i].choice);
        vec_free(&guides[i].anchors);
    }
    return rc;
}

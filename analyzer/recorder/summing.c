#include "recorder/summing.h"

#include "base/clock.h"
#include "base/error.h"
#include "recorder/book.h"
#include "recorder/chapter_end.h"
#include "recorder/scope_rows.h"
#include "recorder/transaction.h"
#include "store/batches.h"
#include "store/query.h"

/* The tracer writes a record within about half a second of its end. */
#define LATEST_RECORD (1 * SECONDS)
/* But CUPTI holds its records back while a kernel runs. */
#define LATEST_CUPTI_RECORD (30 * SECONDS)
#define SHORTEST_WAIT (750 * MILLISECONDS)
/* The program may want every CPU, so what a chapter does again gets this part of one. */
#define WAIT_PER_REPEATED_WORK 25
#define RIDING_ALONG (2 * SECONDS)

/* A chapter's size in records. It doubles while no step ends in it. */
#define USUAL_RECORDS 50000
#define FIRST_RECORDS 500000
#define MOST_RECORDS_WITHOUT_STEPS 1000000
#define MOST_RECORDS 4000000
/* Explaining a step takes about 2 KB, however few records it has. */
#define MOST_STEPS 40000

#define FEWEST_LOOK_BACK_STEPS 5
#define MOST_LOOK_BACK_STEPS 64
#define LOOK_BACK_RECORDS 10000

#define LONGEST_LAUNCH (600 * SECONDS)
#define STANDING_BY (30 * SECONDS) /* how far back the first step of a process is looked for */
#define FAR_BEHIND (10 * SECONDS)
#define SUMMARY_BYTES 4096
#define MOST_RETRIES 64
#define MOST_IDLE_ROUNDS (2 * MOST_RETRIES)

struct pass {
    int64_t budget_bytes;
    enum haste haste;
    struct intern caught_up; /* process ids */
    int retries;             /* rounds that took something back, since a step was last summed */
    struct intern furthest,
        idle_rounds; /* by process id: its best mark, and the rounds that it led since */
    bool has_small_steps;
    /* If not 0, where the last round ended, before any of its leader's steps did. */
    int64_t short_ns;
    /* If not 0, where the next round ends, since the last had too many steps. */
    int64_t cut_ns;
    struct rows_ahead ahead;
};

/* One loading of the records, for the processes that are summed from it. */
struct round {
    struct book book;
    struct pass *pass;
    struct progress_list all;
    VEC(struct progress *) taken;
    const struct progress *leader; /* the one furthest behind */
    int64_t end_ns;                /* of what is loaded */
    bool is_full;                  /* it may not be made longer */
    int64_t records, cpu_ns;       /* how many it loaded, and the cost of explaining them */
    int64_t longest_wait_ns;       /* of any process, for its next chapter */
};

/* As batches_reach(), but quick in the usual case that there are fewer. */
static int64_t reach(sqlite3 *db, int64_t process_id, int64_t from_ns, int64_t limit_ns,
                     int64_t records)
{
    return batches_count(db, process_id, min64(from_ns, limit_ns), max64(from_ns, limit_ns)) <=
                   records
               ? limit_ns
               : batches_reach(db, process_id, from_ns, limit_ns, records);
}

static bool is_due(const struct round *round, const struct progress *progress)
{
    if (intern_find(&round->pass->caught_up, &progress->process_id, sizeof(int64_t)))
        return false;
    if (progress->is_over)
        return progress->mark.time_ns < progress->end_ns;
    return progress->mark.time_ns < progress->end_ns - LATEST_RECORD &&
           (round->pass->haste != WHEN_DUE || progress->due_ns <= progress->end_ns);
}

static void choose_end(struct round *round)
{
    const struct progress *leader = round->leader;
    sqlite3 *db = round->book.db;
    int64_t from_ns = leader->mark.time_ns, limit_ns = round->all.items->end_ns + 1;
    int64_t most = leader->mark.step ? MOST_RECORDS : MOST_RECORDS_WITHOUT_STEPS;
    int64_t records = leader->mark.step || !leader->process_id ? USUAL_RECORDS : FIRST_RECORDS;

    /* Nobody waits for a single chapter here, and longer ones load fewer records twice. */
    if (round->pass->haste == AT_ONCE && leader->process_id && !round->pass->has_small_steps)
        records = FIRST_RECORDS;
    int64_t waiting = max64(batches_count(db, 0, from_ns, leader->due_ns),
                            batches_count(db, 0, leader->look_back_ns, leader->mark.closed_ns));
    /* Only a step that needs it makes a round longer than a first one. */
    int64_t short_ns = round->pass->haste == FOR_ROOM ? leader->due_ns : round->pass->short_ns;
    records = max64(records, min64(2 * waiting, FIRST_RECORDS));
    if (short_ns)
        records = max64(records, 2 * batches_count(db, 0, from_ns, short_ns));
    /* Far behind, reach() would count all that is left again for each chapter. */
    round->end_ns = round->pass->cut_ns
                        ?: (round->pass->haste == AT_ONCE ? batches_reach : reach)(
                               db, 0, from_ns, limit_ns, min64(records, most));
    bool has_more = round->end_ns < limit_ns;
    round->is_full =
        has_more && (records >= most || round->end_ns <= short_ns || round->pass->cut_ns);
    round->end_ns =
        has_more ? max64(round->end_ns, max64(from_ns, 0) + MILLISECONDS) : TIMELINE_LIMIT;
}

/* Processes that have come about as far are summed together, so that ranks are side by side. */
static struct intervals plan(struct round *round)
{
    struct intervals windows = {0};

    vec_for_each (progress, &round->all)
        if (is_due(round, progress) &&
            (!round->leader || progress->mark.time_ns <= round->leader->mark.time_ns))
            round->leader = progress;
    if (!round->leader)
        return windows;
    choose_end(round);
    vec_for_each (progress, &round->all) {
        const struct mark *mark = &progress->mark;
        if (mark->time_ns < round->leader->mark.time_ns - RIDING_ALONG ||
            mark->time_ns >= min64(round->end_ns, progress->end_ns))
            continue;
        vec_push(&round->taken, progress);
        if (mark->step)
            vec_push(&windows, (struct interval){progress->look_back_ns,
                                                 min64(mark->closed_ns + 1, round->end_ns)});
        vec_push(&windows, (struct interval){max64(mark->time_ns - MILLISECONDS, -TIMELINE_LIMIT),
                                             round->end_ns});
    }
    intervals_merge(&windows);
    return windows;
}

/* Whether it has closed scopes beyond what is loaded. */
static bool is_behind(const struct round *round, const struct progress *progress)
{
    return round->end_ns < progress->end_ns - (progress->is_over ? 0 : LATEST_RECORD);
}

/* Up to here the process's records are all loaded. */
static int64_t horizon_of(const struct round *round, const struct progress *progress,
                          const struct explanation *run)
{
    int64_t horizon_ns =
        min64(round->end_ns, progress->end_ns - (progress->is_over ? 0 : LATEST_RECORD));
    int64_t last_call_ns = -TIMELINE_LIMIT;

    if (!run || progress->is_over || is_behind(round, progress) || round->pass->haste == FOR_ROOM)
        return horizon_ns;
    vec_for_each (thread, &run->process->threads)
        if (thread->in_calls.count)
            last_call_ns = max64(last_call_ns, vec_last(&thread->in_calls)->end_ns);

    size_t next = vec_first_from(&run->ledger.steps, last_call_ns);
    if (next < run->ledger.steps.count && run->ledger.steps.items[next].detail == DETAIL_FULL &&
        progress->end_ns - last_call_ns < LATEST_CUPTI_RECORD)
        return min64(horizon_ns, last_call_ns);
    return horizon_ns;
}

static bool is_too_large(sqlite3 *db, int64_t process_id, const struct scope *step)
{
    int64_t steps_beside = scope_rows_anchor(db, process_id, step->end_ns).step -
                           scope_rows_anchor(db, process_id, step->start_ns).step;

    return steps_beside > MOST_STEPS ||
           batches_count(db, 0, step->start_ns, step->end_ns) > MOST_RECORDS / 2;
}

/* Returns whether a step began in time that is summed, or not loaded, and may now be had whole. */
static bool take_back_for(struct round *round, struct progress *progress, const struct scope *step)
{
    if (step->start_ns >= progress->mark.time_ns ||
        step->end_ns <= (step->is_cut ? progress->mark.time_ns : progress->mark.closed_ns))
        return false;
    if (step->is_cut && is_too_large(round->book.db, progress->process_id, step))
        return false;

    bool is_earlier = step->is_cut && step->start_ns < progress->look_back_ns;
    if (is_earlier)
        progress->look_back_ns = step->start_ns - 1;
    return book_reopen(&round->book, progress, step->start_ns) || is_earlier;
}

static bool take_back(struct round *round, struct progress *progress, const struct scopes *scopes)
{
    bool changed = false;

    vec_for_each (step, &scopes->steps)
        changed |= take_back_for(round, progress, step);
    vec_for_each (step, &scopes->cut_steps)
        changed |= take_back_for(round, progress, step);
    /* An inferred step begins where the last one ended, however long the wait between. */
    if (scopes->source == STEPS_REPETITION && progress->mark.step && scopes->steps.count &&
        vec_last(&scopes->steps)->end_ns > progress->mark.time_ns)
        changed |= book_reopen(&round->book, progress, progress->mark.closed_ns);
    return changed;
}

/* Beside a process that steps, one that does not would have us load the same records for ever. */
static int64_t end_of_standing_by(const struct round *round, const struct scopes *scopes,
                                  struct mark from, int64_t horizon_ns)
{
    int64_t end_ns = horizon_ns - STANDING_BY;

    if (scopes->steps.count || scopes->cut_steps.count ||
        end_ns - STANDING_BY < max64(from.time_ns, scopes->process->start_ns))
        return from.time_ns;
    vec_for_each (other, &round->all)
        if (other->mark.step)
            return end_ns;
    return from.time_ns;
}

static int add_chapter(struct round *round, struct progress *progress,
                       const struct explanation *run, int64_t end_ns, int64_t horizon_ns)
{
    if (end_ns <= progress->mark.time_ns)
        return 0;

    AUTO(chapter_free)
    struct chapter chapter =
        chapter_between(run, progress->mark, (struct mark){end_ns, horizon_ns});
    return DURATION(&chapter) > 0 ? book_add(&round->book, progress, &chapter) : 0;
}

static int64_t look_back(sqlite3 *db, const struct progress *progress, const struct scopes *scopes)
{
    int64_t cheap_ns = reach(db, progress->process_id, progress->mark.closed_ns,
                             progress->look_back_ns, LOOK_BACK_RECORDS);
    size_t end = vec_first_from(&scopes->steps, progress->mark.time_ns), first = end;

    while (first && end - first < MOST_LOOK_BACK_STEPS &&
           (end - first < FEWEST_LOOK_BACK_STEPS ||
            scopes->steps.items[first - 1].start_ns >= cheap_ns))
        first--;
    int64_t start_ns =
        first < end ? scopes->steps.items[first].start_ns - 1 : progress->look_back_ns;
    vec_for_each (step, &scopes->cut_steps)
        if (step->end_ns - 1 == progress->look_back_ns)
            start_ns = max64(start_ns, progress->look_back_ns);
    return start_ns;
}

static void set_due(struct round *round, struct progress *progress, bool has_moved)
{
    sqlite3 *db = round->book.db;

    if (is_behind(round, progress)) {
        progress->due_ns = has_moved ? progress->mark.time_ns : round->end_ns;
        if (!has_moved && progress == round->leader)
            round->pass->short_ns = round->end_ns;
        return;
    }

    /* Ranks are alike, but one that lags makes us load the others' records again as well. */
    int64_t id =
        progress->end_ns - max64(progress->mark.time_ns, 0) > FAR_BEHIND ? 0 : progress->process_id;
    int64_t records = batches_count(db, id, progress->look_back_ns, progress->mark.closed_ns) +
                      batches_count(db, id, progress->mark.time_ns, progress->end_ns);
    records *= id ? max64((int64_t)round->taken.count - 1, 1) : 1;

    int64_t repeated_ns = round->cpu_ns / max64(round->records, 1) * min64(records, round->records);
    int64_t wait_ns = max64(SHORTEST_WAIT, repeated_ns * WAIT_PER_REPEATED_WORK);
    progress->due_ns = progress->end_ns + wait_ns;
    round->longest_wait_ns = max64(round->longest_wait_ns, wait_ns);
    intern_put(&round->pass->caught_up, &progress->process_id, sizeof(int64_t));
}

/* Set-up repeats itself too, so inferred steps are chosen anew whenever a young run has doubled. */
static int review(struct round *round, struct progress *progress, int64_t was_due_ns)
{
    sqlite3 *db = round->book.db;
    struct timeline *timeline = NULL;
    bool has_doubled =
        progress->due_ns > was_due_ns && (progress->due_ns ^ was_due_ns) > was_due_ns;

    if (!has_doubled || query_one(QUERY(db, "SELECT records FROM thinning", 0)) ||
        batches_count(db, progress->process_id, -TIMELINE_LIMIT, TIMELINE_LIMIT) > FIRST_RECORDS)
        return 0;

    struct intervals all = {&(struct interval){-TIMELINE_LIMIT, TIMELINE_LIMIT}, 1};
    if (timeline_load_windows(db, &all, progress->process_id, NULL, &timeline))
        return -1;
    vec_for_each (process, &timeline->processes) {
        if (process->id != progress->process_id || process->holes.count)
            continue;
        AUTO(scopes_free) struct scopes whole = scopes_find(timeline, process, NULL);
        if (book_review(&round->book, progress, &whole))
            progress->due_ns = progress->end_ns;
    }
    timeline_free(timeline);
    return 0;
}

static int sum_process(struct round *round, struct progress *progress,
                       const struct explanation *run)
{
    const struct scopes *scopes = &run->scopes;

    if (round->pass->retries < MOST_RETRIES && scopes->starts_over && progress->mark.step) {
        round->pass->retries++;
        return book_start_over(&round->book, progress, scopes->choice);
    }
    if (round->pass->retries < MOST_RETRIES && take_back(round, progress, scopes)) {
        round->pass->retries += progress == round->leader;
        progress->due_ns = min64(progress->due_ns, progress->end_ns);
        return 0;
    }

    struct mark from = progress->mark;
    int64_t horizon_ns = horizon_of(round, progress, run);
    int64_t limit_ns = chapter_end_limit(scopes, from, horizon_ns);
    int rc =
        add_chapter(round, progress, run,
                    min64(chapter_end_of_steps(scopes, from, horizon_ns), limit_ns), horizon_ns);

    /* Time without steps is a chapter apart, so that it can be taken back. */
    if (!rc && progress->mark.step)
        rc = add_chapter(round, progress, run,
                         chapter_end_of_phases(scopes, progress->mark.time_ns, limit_ns),
                         horizon_ns);
    else if (!rc)
        rc = add_chapter(round, progress, run, end_of_standing_by(round, scopes, from, limit_ns),
                         horizon_ns);

    bool is_stuck =
        progress->mark.time_ns == from.time_ns &&
        (round->pass->haste == FOR_ROOM || (round->is_full && progress == round->leader));
    if (!rc && progress->is_over && horizon_ns == progress->end_ns)
        rc = add_chapter(round, progress, run, horizon_ns, horizon_ns);
    else if (!rc && is_stuck)
        rc = add_chapter(round, progress, run, limit_ns > from.time_ns ? limit_ns : horizon_ns,
                         horizon_ns);
    if (progress->mark.step > from.step) {
        progress->look_back_ns = look_back(round->book.db, progress, scopes);
        round->pass->retries = 0;
    }

    int64_t was_due_ns = progress->due_ns;
    set_due(round, progress, progress->mark.time_ns > from.time_ns);
    if (rc || !from.step || scopes->source != STEPS_REPETITION || is_behind(round, progress))
        return rc;
    return review(round, progress, was_due_ns);
}

/* Helpers that never compute are not summed, as they are not reported. */
static bool is_worth_summing(const struct process *process)
{
    vec_for_each (place, &process->places)
        if (place->kind == PLACE_MODEL || place->kind == PLACE_OPTIMIZER)
            return true;
    return process->has_span[SPAN_NVTX] || process_uses_gpu(process);
}

static void discover(struct round *round, struct progress *search, const struct timeline *timeline)
{
    vec_for_each (process, &timeline->processes) {
        if (progress_of(&round->all, process->id) || !is_worth_summing(process))
            continue;
        struct progress found = progress_start(process->id);
        /* The wait for a process that comes hours into a run is not its launch. */
        if (process->start_ns > LONGEST_LAUNCH)
            found.mark.time_ns = process->start_ns;
        progress_store(round->book.writer, &found);
    }
    search->mark.time_ns = max64(search->mark.time_ns, horizon_of(round, search, NULL));
    search->due_ns = search->mark.time_ns;
    if (is_behind(round, search))
        return;
    /* The others would ride along with an earlier search. */
    search->due_ns = search->end_ns + max64(RIDING_ALONG, round->longest_wait_ns);
    intern_put(&round->pass->caught_up, &search->process_id, sizeof(int64_t));
}

static struct analysis *find_scopes(const struct round *round, const struct timeline *timeline)
{
    struct analysis *analysis = xcalloc(1, sizeof(*analysis));

    vec_for_each (process, &timeline->processes)
        vec_for_each (taken, &round->taken)
            if ((*taken)->process_id == process->id)
                vec_push(&analysis->processes, (struct explanation){timeline, process});
    vec_for_each (run, &analysis->processes) {
        const struct progress *progress = progress_of(&round->all, run->process->id);
        struct step_anchor anchors[] = {
            scope_rows_anchor(round->book.db, progress->process_id, progress->look_back_ns),
            {progress->mark.time_ns, progress->mark.step}};
        bool looks_back = anchors->time_ns < progress->mark.time_ns;
        struct step_guide guide = {progress->choice,
                                   {anchors + !looks_back, 1 + looks_back},
                                   .startup_end_ns = progress->mark.step ? 0 : TIMELINE_LIMIT};

        run->scopes = scopes_find_guided(timeline, run->process, NULL, &guide);
    }
    analysis->timeline = timeline;
    analysis->job = xcalloc(1, sizeof(*analysis->job));
    return analysis;
}

/* Where half of MOST_STEPS have ended. 0 if the round does not have too many. */
static int64_t find_cut(const struct round *round, const struct analysis *analysis)
{
    AUTO_FREE VEC(int64_t) ends = {0};

    vec_for_each (run, &analysis->processes)
        vec_for_each (step, &run->scopes.steps)
            if (step->end_ns > round->leader->mark.time_ns)
                vec_push(&ends, step->end_ns);
    if (ends.count <= MOST_STEPS)
        return 0;
    vec_order(&ends, time_compare);
    return ends.items[MOST_STEPS / 2];
}

/* The small steps of others must not cut the leader's short. They wait for a round of their own. */
static int64_t limit_steps(const struct round *round, struct analysis *analysis)
{
    int64_t cut_ns = find_cut(round, analysis);
    size_t kept = 0;

    vec_for_each (run, &analysis->processes)
        if (!cut_ns || (run->process->id == round->leader->process_id &&
                        chapter_end_of_steps(&run->scopes, round->leader->mark, cut_ns) >
                            round->leader->mark.time_ns))
            return cut_ns;
    vec_for_each (run, &analysis->processes)
        if (run->process->id == round->leader->process_id)
            analysis->processes.items[kept++] = *run;
        else
            scopes_free(&run->scopes);
    analysis->processes.count = kept;
    return find_cut(round, analysis);
}

static void explain(struct analysis *analysis)
{
    vec_for_each (run, &analysis->processes) {
        ledger_build(&run->ledger, &run->scopes);
        run->findings = findings_make(&run->scopes, &run->ledger);
    }
    job_add(analysis->job, analysis, NULL);
    job_conclude(analysis->job);
}

static int sum_all(struct round *round, struct analysis *analysis)
{
    int64_t budget_bytes = round->pass->budget_bytes;
    int64_t affordable = budget_bytes / 16 / SUMMARY_BYTES / (int64_t)round->all.count;
    int rc = 0;

    round->book.most_summaries =
        budget_bytes ? min64(max64(affordable, 4), MOST_SUMMARIES) : MOST_SUMMARIES;
    vec_for_each (run, &analysis->processes)
        rc = rc ?: sum_process(round, progress_of(&round->all, run->process->id), run);
    vec_for_each (taken, &round->taken) {
        if ((*taken)->process_id == DISCOVERY)
            discover(round, *taken, analysis->timeline);
        progress_store(round->book.writer, *taken);
    }
    return rc;
}

/* A process that leads round after round and gets no further must wait for the next pass. */
static void watch_leader(struct pass *pass, const struct progress *leader)
{
    const int64_t *id = &leader->process_id;
    int64_t *furthest = &intern_put(&pass->furthest, id, sizeof(*id))->number;
    int64_t *idle_rounds = &intern_put(&pass->idle_rounds, id, sizeof(*id))->number;

    *idle_rounds = leader->mark.time_ns > *furthest ? 0 : *idle_rounds + 1;
    *furthest = max64(*furthest, leader->mark.time_ns);
    if (*idle_rounds >= MOST_IDLE_ROUNDS)
        intern_put(&pass->caught_up, id, sizeof(*id));
}

static int make_round(struct round *round)
{
    struct pass *pass = round->pass;
    struct timeline *timeline = NULL;
    int64_t cpu_before_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);

    if (progress_load(round->book.db, &round->all))
        return -1;
    /* One that was killed says nothing of it, and would hold up the thinning of all the others. */
    vec_for_each (progress, &round->all)
        progress->is_over |=
            pass->haste == FOR_ROOM && progress->end_ns < round->all.items->end_ns - LATEST_RECORD;

    AUTO_FREE struct intervals windows = plan(round);
    pass->short_ns = 0;
    if (!round->leader ||
        timeline_load_windows(round->book.db, &windows, 0, &pass->ahead, &timeline))
        return round->leader ? -1 : 0;

    struct analysis *analysis = find_scopes(round, timeline);
    pass->cut_ns = pass->cut_ns ? 0 : limit_steps(round, analysis);
    pass->has_small_steps |= pass->cut_ns != 0;

    int rc = 0;
    if (!pass->cut_ns) {
        explain(analysis);
        round->cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before_ns;
        vec_for_each (window, &windows)
            round->records += batches_count(round->book.db, 0, window->start_ns, window->end_ns);
        rc = sum_all(round, analysis);
    }
    analysis_free(analysis);
    timeline_free(timeline);
    return rc;
}

int summing_pass(sqlite3 *db, int64_t budget_bytes, enum haste haste)
{
    struct pass pass = {budget_bytes, haste};
    int rc = 0;

    for (bool again = true; again && !rc;) {
        struct round round = {{db, transaction_begin(db)}, &pass};

        rc = transaction_end(db, round.book.writer, make_round(&round));
        again = round.leader;
        if (again)
            watch_leader(&pass, round.leader);
        vec_free(&round.taken);
        progress_free(&round.all);
    }
    rows_ahead_free(&pass.ahead);
    intern_free(&pass.caught_up);
    intern_free(&pass.furthest);
    intern_free(&pass.idle_rounds);
    return rc;
}

/* The recorder with late records, overlapping requests, several processes and many incidents. */
#include "base/error.h"
#include "recorder/reading.h"
#include "recorder/recorder.h"
#include "recorder/whole_run.h"
#include "store/query.h"
#include "support/scripted_run.h"

#define STEP_NS (20 * MILLISECONDS)
#define BUDGET (1 << 20)

static int begin(void **state)
{
    struct run *run = *state = xcalloc(1, sizeof(*run));

    run_begin(run);
    writer_execute(run->writer, "CREATE TABLE spool_files (process_id)", "");
    writer_execute(run->writer, "UPDATE processes SET complete = 0", "");
    return 0;
}

static int end(void **state)
{
    struct run *run = *state;

    writer_discard(run->writer);
    sqlite3_close(run->db);
    free(run);
    return 0;
}

static int64_t number(const struct run *run, const char *sql)
{
    sqlite3_stmt *row = QUERY(run->db, sql, 0);

    assert_non_null(row);
    return query_one(row);
}

static void pass(struct run *run, int64_t budget_bytes)
{
    writer_execute(run->writer,
                   "UPDATE processes SET end_ns = ? WHERE NOT complete AND name <> 'killed'", "i",
                   run->now_ns);
    assert_int_equal(writer_close(run->writer), 0);
    if (recorder_pass(run->db, budget_bytes))
        fail_msg("%s", error_message());
    if (budget_bytes)
        assert_true(number(run, "PRAGMA page_count") * number(run, "PRAGMA page_size") <=
                    budget_bytes);
    assert_int_equal(writer_open(run->db, &run->writer), 0);
}

static void step(struct run *run, int64_t collecting_ns)
{
    int64_t start_ns = run->now_ns;

    if (collecting_ns)
        run_span(run, SPAN_GC, NULL, collecting_ns);
    run_sample(run, STATE_RUNNING, NULL, STEP_NS - MICROSECONDS);
    run_call(run, "cudaDeviceSynchronize", MICROSECONDS);
    run_enclose(run, start_ns, SPAN_NVTX, "step");
}

static void steps(struct run *run, int count)
{
    for (int i = 1; i <= count; i++) {
        step(run, 0);
        if (i % 25 == 0)
            pass(run, 0);
    }
}

static void steps_wait_for_the_records_that_cupti_holds(void **state)
{
    struct run *run = *state;

    steps(run, 250);

    int64_t held_ns = run->now_ns;
    for (int i = 0; i < 20; i++) {
        int64_t start_ns = run->now_ns;
        run_sample(run, STATE_RUNNING, NULL, i ? STEP_NS : 15 * STEP_NS);
        run_enclose(run, start_ns, SPAN_NVTX, "step");
    }
    for (int i = 0; i < 10; i++) {
        run_sample(run, STATE_RUNNING, NULL, SECONDS);
        pass(run, 0);
    }
    writer_add_call(run->writer,
                    &(struct call_row){run->thread, held_ns, held_ns + 14 * STEP_NS, "cudaMalloc"});
    steps(run, 200);
    assert_int_equal(number(run, "SELECT step FROM incidents WHERE cause = 'allocation'"), 250);
}

static void a_long_request_among_short_ones_is_counted_once(void **state)
{
    struct run *run = *state;

    steps(run, 250);

    int64_t start_ns = run->now_ns + MILLISECONDS,
            thread = writer_thread(run->writer, run->process, 7);
    writer_add_span(run->writer, &(struct span_row){thread, start_ns, start_ns + 6 * SECONDS,
                                                    .kind = SPAN_COMPILE, .name = "triton"});
    steps(run, 500);
    writer_add_span(run->writer, &(struct span_row){thread, start_ns, run->now_ns,
                                                    .kind = SPAN_NVTX, .name = "step"});
    steps(run, 250);
    writer_execute(run->writer, "UPDATE processes SET complete = 1", "");
    assert_int_equal(writer_commit(run->writer), 0);
    assert_int_equal(recorder_catch_up(run->db), 0);
    assert_int_equal(number(run, "SELECT sum(steps) FROM summaries"), 1001);
    assert_int_equal(number(run, "SELECT count(*) FROM incidents"), 1);
    assert_int_equal(number(run, "SELECT start_ns FROM incidents WHERE cause = 'jit'"), start_ns);
    assert_int_equal(
        number(run, "SELECT sum(value) FROM summary_sums WHERE measure = 'doing_ns.jit'"),
        6 * SECONDS);
}

static void inferred_steps_that_prove_to_be_set_up_are_dropped(void **state)
{
    struct run *run = *state;

    for (int i = 1; i <= 1000; i++) {
        AUTO_FREE char *kernel = xasprintf("kernel %d", i);
        run_letters(run, i <= 250 ? "^xyz," : "");
        for (int again = 0; again < 5 && i > 250; again++)
            run_launch(run, kernel, MILLISECONDS);
        run_sample(run, STATE_RUNNING, NULL, STEP_NS);
        if (i % 25 == 0)
            pass(run, 0);
        if (i == 250)
            assert_true(number(run, "SELECT sum(steps) FROM summaries") > 100);
    }
    assert_int_equal(number(run, "SELECT sum(steps) FROM summaries"), 0);
    assert_int_equal(number(run, "SELECT count(*) FROM steps WHERE step >= 0"), 0);
}

static int64_t add_process(struct run *run, const char *name, bool complete)
{
    return writer_add_process(
        run->writer, &(struct process_row){run->now_ns, run->process, name, NULL, -1, run->now_ns,
                                           run->now_ns + MILLISECONDS, complete});
}

/* One is killed, one never takes a step, and helpers, threads and notices come and go. */
static void nothing_grows_with_many_processes(void **state)
{
    struct run *run = *state, other = *run;
    int64_t idler = writer_thread(run->writer, add_process(run, "idler", false), 1);

    writer_add_call(run->writer, &(struct call_row){idler, 0, 1000, "cuInit"});
    other.process = add_process(run, "other", false);
    other.thread = writer_thread(run->writer, other.process, 2);
    for (int i = 1; i <= 10000; i++) {
        other.writer = run->writer;
        if (i <= 1000)
            step(&other, i == 600 ? SECONDS : 0);
        if (i == 1000)
            writer_execute(run->writer,
                           "UPDATE processes SET name = 'killed', end_ns = ? WHERE name = 'other'",
                           "i", other.now_ns);
        run->thread = writer_thread(run->writer, run->process, 1000 + i);
        step(run, i == 600 || i == 4000 ? SECONDS : 0);
        if (i % 100)
            continue;
        writer_thread(run->writer, add_process(run, "helper", true), 3);
        writer_add_notice(run->writer, run->process, run->now_ns, NOTICE_DROPPED, 2, "dropped");
        pass(run, BUDGET);
    }
    assert_int_equal(number(run, "SELECT sum(steps) FROM summaries WHERE process_id = 3"), 1000);
    assert_int_equal(
        number(run, "SELECT count(*) FROM incidents WHERE has_records AND reason = 'gc'"), 3);
    assert_int_equal(number(run, "SELECT count(*) FROM spans WHERE kind = 'gc'"), 3);
    assert_in_range(number(run, "SELECT count(*) FROM threads"), 1000, 5000);
    assert_in_range(number(run, "SELECT count(*) FROM processes"), 10, 55);
    assert_in_range(number(run, "SELECT count(*) FROM notices"), 10, 55);
    assert_int_equal(number(run, "SELECT sum(lost_records) FROM notices"), 200);
    assert_int_equal(number(run, "SELECT count(*) FROM pragma_foreign_key_check"), 0);
}

/* Each step runs new code, as with a compiler that generates it. */
static void nothing_grows_with_new_code(void **state)
{
    struct run *run = *state;

    for (int i = 1; i <= 5000; i++) {
        AUTO_FREE char *name = xasprintf("generated_%060d", i);
        int64_t start_ns = run->now_ns, frame = 0, python = 0;
        for (int depth = 0; depth < 4; depth++) {
            frame = writer_frame(run->writer, frame, name, depth ? "inner" : "outer");
            python = writer_python_frame(run->writer,
                                         &(struct python_frame_row){python, depth, "f", name});
        }
        run->now_ns += STEP_NS;
        writer_add_sample(run->writer, run->thread, start_ns, run->now_ns, STATE_RUNNING, frame);
        writer_add_span(run->writer, &(struct span_row){run->thread, start_ns, run->now_ns,
                                                        .value = python, .kind = SPAN_PYTHON_LINE});
        run_call(run, "cudaDeviceSynchronize", MICROSECONDS);
        run_enclose(run, start_ns, SPAN_NVTX, "step");
        if (i % 100 == 0)
            pass(run, BUDGET);
    }

    int64_t samples = number(run, "SELECT count(*) FROM sample_records");
    assert_in_range(samples, 300, 2000);
    assert_in_range(number(run, "SELECT count(*) FROM frames"), 4 * samples, 6 * samples);
    assert_in_range(number(run, "SELECT count(*) FROM python_frames"), 4 * samples, 6 * samples);
    assert_int_equal(number(run, "SELECT count(*) FROM python_stacks"), 4 * samples);
    assert_int_equal(number(run, "SELECT count(*) FROM pragma_foreign_key_check"), 0);
}

static void ended_workers_are_added_up(void **state)
{
    struct run *run = *state;
    struct timeline *timeline = NULL;
    int64_t stalled = 0;

    for (int worker = 1; worker <= 200; worker++) {
        int64_t id = add_process(run, "worker", true);
        AUTO_FREE char *value = xasprintf("%03000d", worker);
        writer_set_property(run->writer, id, PROPERTY_SENSOR, "setting", value);
        run->thread = writer_thread(run->writer, id, 1);
        for (int i = 0; i < 30; i++)
            step(run, 0);
        run_span(run, SPAN_COMPILE, "triton", worker == 20 ? SECONDS : 0);
        step(run, 0);
        stalled = worker == 20 ? id : stalled;
        writer_execute(run->writer, "UPDATE processes SET end_ns = ? WHERE id = ?", "ii",
                       run->now_ns, id);
        if (worker % 4 == 0)
            pass(run, BUDGET);
    }
    assert_int_equal(writer_commit(run->writer), 0);
    assert_int_equal(recorder_catch_up(run->db), 0);
    assert_in_range(number(run, "SELECT count(*) FROM processes"), 10, 110);
    assert_int_equal(number(run, "SELECT sum(steps) FROM summaries"), 200 * 31);
    assert_int_equal(number(run, "SELECT process_id FROM incidents"), stalled);
    assert_int_equal(number(run, "SELECT count(*) FROM pragma_foreign_key_check"), 0);

    /* Every other worker is reported, even one that has only its sums left. */
    int64_t retired = number(run, "SELECT lost_records FROM notices"), reported = 0;
    assert_int_equal(timeline_load(run->db, &timeline), 0);
    vec_for_each (process, &timeline->processes)
        reported += process_uses_gpu(process);
    timeline_free(timeline);
    assert_int_equal(reported + retired, 200);
}

/* The other fills the trace well before the silence is long enough to count as an end. */
static void a_killed_process_does_not_hold_up_thinning(void **state)
{
    struct run *run = *state, other = *run;

    other.process = add_process(run, "other", false);
    other.thread = writer_thread(run->writer, other.process, 2);
    for (int i = 1; i <= 1500; i++) {
        other.writer = run->writer;
        if (i <= 300)
            step(&other, 0);
        if (i == 300)
            writer_execute(run->writer,
                           "UPDATE processes SET name = 'killed', end_ns = ? WHERE name = 'other'",
                           "i", other.now_ns);
        for (int call = 0; call < 40; call++)
            writer_add_call(run->writer, &(struct call_row){run->thread, run->now_ns + call,
                                                            run->now_ns + call + 1, "cuCtxGet"});
        step(run, i == 200 ? SECONDS : 0);
        if (i % 25 == 0)
            pass(run, BUDGET);
    }
    assert_true(number(run, "SELECT end_ns FROM thinning") > other.now_ns);
    assert_true(number(run, "SELECT min(start_ns) FROM record_holes") > STEP_NS);
    assert_int_equal(number(run, "SELECT count(*) FROM spans WHERE kind = 'gc'"), 1);
    assert_int_equal(number(run, "SELECT sum(steps) FROM summaries WHERE process_id = 2"), 300);
}

static void the_cheapest_incidents_go_first_and_stay_counted(void **state)
{
    struct run *run = *state;
    int64_t planted = 0;

    for (int i = 1; i <= 12000; i++) {
        bool stalls = i > 200 && i % 6 == 0 && i < 11700;
        step(run, !stalls ? 0 : i % 600 ? STEP_NS + i % 97 * MILLISECONDS / 10 : 5 * STEP_NS);
        planted += stalls;
        if (i % 100 == 0)
            pass(run, BUDGET);
    }
    assert_int_equal(number(run, "SELECT sum(incidents) FROM summaries"), planted);
    assert_in_range(number(run, "SELECT count(*) FROM incidents"), 500, planted * 3 / 4);
    assert_true(number(run, "SELECT count(*) FROM incidents WHERE NOT has_records") > 100);
    assert_int_equal(
        number(run, "SELECT count(*) FROM incidents WHERE cost_ns > 9e7 AND has_records"), 19);
    assert_true(number(run, "SELECT count(*) FROM steps WHERE step >= 11500") > 400);
}

/* There are more records than one round loads, and no round's progress is kept. */
static void a_pass_that_gets_no_further_ends(void **state)
{
    struct run *run = *state;

    writer_execute(run->writer,
                   "CREATE TRIGGER forget BEFORE INSERT ON summed BEGIN SELECT RAISE(IGNORE); END",
                   "");
    for (int i = 0; i < 70000; i++)
        run_call(run, "cuCtxGet", MILLISECONDS);
    pass(run, 0);
    assert_int_equal(number(run, "SELECT count(*) FROM summed"), 0);
}

static void delayed_step(struct run *run, int64_t delay_ms)
{
    int64_t start_ns = run->now_ns;

    run_sample(run, STATE_SLEEP, NULL, delay_ms * MILLISECONDS);
    run_sample(run, STATE_RUNNING, NULL, STEP_NS);
    run_call(run, "cudaDeviceSynchronize", MICROSECONDS);
    run_enclose(run, start_ns, SPAN_NVTX, "step");
}

/* From step 1000 on, the host is busy. In each hundred steps one is 12 ms late and one 50 ms. */
static void small_delays_are_incidents_only_on_a_quiet_host(void **state)
{
    struct run *run = *state;

    for (int i = 0; i < 2000; i++) {
        delayed_step(run, i % 100 == 30             ? 12
                          : i % 100 == 60           ? 50
                          : i >= 1000 && i % 9 == 0 ? 5
                                                    : 0);
        if (i == 1580)
            step(run, 12 * MILLISECONDS);
        if (i % 100 == 99)
            pass(run, 0);
    }
    steps(run, 200);
    assert_int_equal(number(run, "SELECT count(*) FROM incidents WHERE cost_ns >= 49e6"), 20);
    assert_int_equal(number(run, "SELECT count(*) FROM incidents WHERE reason = 'gc'"), 1);
    assert_int_equal(number(run, "SELECT count(*) FROM incidents WHERE step < 1000"), 20);
    assert_int_equal(number(run, "SELECT count(*) FROM incidents"), 31);
}

static void a_step_larger_than_a_usual_round_is_summed_whole(void **state)
{
    struct run *run = *state;

    steps(run, 250);

    int64_t start_ns = run->now_ns;
    for (int i = 0; i < 550000; i++)
        run_call(run, "cuCtxGet", MICROSECONDS);
    run_span(run, SPAN_COMPILE, "triton", SECONDS);
    run_enclose(run, start_ns, SPAN_NVTX, "step");
    for (int i = 0; i < 100; i++)
        step(run, 0);
    pass(run, 0);
    assert_int_equal(
        number(run, "SELECT step FROM incidents WHERE has_records AND name = 'triton'"), 250);
    assert_int_equal(number(run, "SELECT count(*) FROM phases WHERE wall_ns > 1e6"), 0);
}

static void tiny_steps(struct run *run, int count)
{
    for (int i = 0; i < count; i++) {
        int64_t start_ns = run->now_ns;
        run_call(run, "cudaDeviceSynchronize", 10 * MICROSECONDS);
        run_enclose(run, start_ns, SPAN_NVTX, "step");
    }
}

/* They have few records, but each step takes memory of its own. Nobody has summed them yet. */
static void tiny_steps_are_loaded_a_part_at_a_time(void **state)
{
    struct run *run = *state;
    struct timeline *timeline = NULL;

    writer_execute(run->writer, "CREATE TABLE marks (step)", "");
    writer_execute(run->writer,
                   "CREATE TRIGGER note AFTER INSERT ON summed WHEN new.process_id"
                   " BEGIN INSERT INTO marks VALUES (new.next_step); END",
                   "");
    tiny_steps(run, 120000);
    writer_execute(run->writer, "UPDATE processes SET complete = 1, end_ns = ?", "i", run->now_ns);
    assert_int_equal(writer_commit(run->writer), 0);
    assert_int_equal(reading_load_highlights(run->db, &timeline), 0);
    assert_in_range(timeline->processes.items->main_thread->spans.count, 1000, 20000);
    timeline_free(timeline);
    assert_int_equal(number(run, "SELECT sum(steps) FROM summaries"), 120000);
    assert_in_range(number(run, "SELECT max(step - before) FROM (SELECT step,"
                                " lag(step, 1, 0) OVER (ORDER BY rowid) AS before FROM marks)"),
                    1000, 40000);
}

/* Only the first steps, at `full`, show that a kernel hides each step's cudaMalloc. */
static void a_long_runs_saving_leaves_out_what_the_gpu_hides(void **state)
{
    const int count = 100000;
    struct run *run = *state;
    struct history history = {0};

    for (int i = 0; i < count; i++) {
        int64_t start_ns = run->now_ns;
        if (i == 50)
            run_watch(run, true);
        run_call(run, "cudaFree", MILLISECONDS);
        run_launch(run, "k", 3 * MILLISECONDS);
        run_call(run, "cudaMalloc", 2 * MILLISECONDS);
        run_sync(run, "cudaDeviceSynchronize");
        run_enclose(run, start_ns, SPAN_NVTX, "step");
    }
    writer_execute(run->writer, "UPDATE processes SET complete = 1, end_ns = ?", "i", run->now_ns);
    assert_int_equal(writer_commit(run->writer), 0);
    assert_int_equal(reading_load_highlights(run->db, &run->timeline), 0);
    assert_true(run->timeline->holes.count);
    assert_int_equal(reading_analyse(run->db, run->timeline, NULL, false, &run->analysis), 0);
    assert_int_equal(history_load(run->db, &history), 0);
    whole_run_apply(run->analysis, &history, ALL_TIME);
    assert_in_range(run->analysis->slowest->findings.remedies.items->saving_ns,
                    count * MILLISECONDS * 98 / 100, count * MILLISECONDS * 102 / 100);
    analysis_free(run->analysis);
    history_free(&history);
    timeline_free(run->timeline);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(steps_wait_for_the_records_that_cupti_holds),
        TEST(a_long_request_among_short_ones_is_counted_once),
        TEST(inferred_steps_that_prove_to_be_set_up_are_dropped),
        TEST(nothing_grows_with_many_processes),
        TEST(nothing_grows_with_new_code),
        TEST(ended_workers_are_added_up),
        TEST(a_killed_process_does_not_hold_up_thinning),
        TEST(small_delays_are_incidents_only_on_a_quiet_host),
        TEST(a_step_larger_than_a_usual_round_is_summed_whole),
        TEST(tiny_steps_are_loaded_a_part_at_a_time),
        TEST(a_long_runs_saving_leaves_out_what_the_gpu_hides),
        TEST(a_pass_that_gets_no_further_ends),
        TEST(the_cheapest_incidents_go_first_and_stay_counted),
    };

    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

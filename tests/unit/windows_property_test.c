/* What a window shows of a run is what the whole run shows there. The runs are drawn from a seed.
 */
#include "store/batches.h"
#include "store/trace.h"
#include "support/random.h"
#include "support/scripted_run.h"

#define SEEDS 70
#define LOADS 6
#define WORKERS 3

enum kind {
    TRAINING_LOOP,
    LIBRARY_LOOP,
    SERVING_LOOP,
    HANDLERS,
    NVTX,
    SYNCED_LAUNCHES,
    COUNTED_LAUNCHES,
    KIND_COUNT
};

struct program {
    struct run run;
    uint64_t random;
    enum kind kind;
    int64_t root, loop, round, batches, batch; /* places */
    int64_t micro_batches;
    bool has_step_marks;
};

static int64_t place(struct program *p, int64_t parent, enum place_kind kind, const char *name,
                     unsigned flags)
{
    return writer_place(p->run.writer, &(struct place_row){p->run.process, parent, kind, name, "",
                                                           "a.py:1", flags});
}

static void leave(struct program *p, int64_t place_id, int64_t start_ns, int64_t number)
{
    writer_add_scope(p->run.writer, p->run.thread, start_ns, p->run.now_ns, place_id, number);
}

static void mark(struct program *p, int64_t parent, enum place_kind kind, const char *letters)
{
    int64_t start_ns = p->run.now_ns;

    run_sample(&p->run, STATE_RUNNING, NULL, 100 * MICROSECONDS);
    run_letters(&p->run, letters);
    leave(p, place(p, parent, kind, "Net", 0), start_ns, 0);
}

/* What may befall any step. */
static void chance(struct program *p)
{
    struct run *run = &p->run;
    int64_t roll = draw(&p->random, 40), bytes = (1 + draw(&p->random, 9)) << 20;

    if (roll == 0)
        run_span(run, SPAN_COMPILE, "triton", 30 * MILLISECONDS);
    else if (roll == 1)
        run_span(run, SPAN_GC, "2", 8 * MILLISECONDS);
    else if (roll == 9)
        run_call(run, "cudaMalloc", 25 * MILLISECONDS);
    else if (roll < 8)
        writer_add_memory(run->writer,
                          &(struct memory_row){run->process, run->now_ns, bytes,
                                               .pool_bytes = roll < 4 ? bytes : -1, MEMORY_DEVICE});
    else if (roll == 8 && p->kind != HANDLERS && run->now_ns > 150 * MILLISECONDS)
        run_watch(run, !run->watching);
}

static void train(struct program *p, int64_t parent, bool updates)
{
    run_span(&p->run, SPAN_DATA_WAIT, "next", 50 * MICROSECONDS);
    mark(p, parent, PLACE_MODEL, "^abc");
    chance(p);
    mark(p, parent, PLACE_BACKWARD, "de");
    if (updates)
        mark(p, parent, PLACE_OPTIMIZER, "f");
    run_launch(&p->run, "long", draw(&p->random, 400) * MICROSECONDS); /* it may outlast the step */
}

static void evaluate(struct program *p, int64_t parent)
{
    int64_t call = place(p, parent, PLACE_CALL, "evaluate", 0), start_ns = p->run.now_ns;

    for (int i = 0; i < 30; i++)
        mark(p, call, PLACE_MODEL, "^abc,");
    leave(p, call, start_ns, 0);
}

static void run_epoch(struct program *p, int64_t epoch)
{
    int64_t start_ns = p->run.now_ns, rounds = 20 * p->micro_batches;

    for (int64_t i = 0; i < rounds; i++) {
        int64_t round_ns = p->run.now_ns;
        bool updates = (i + 1) % p->micro_batches == 0;
        train(p, p->batch, updates);
        if (updates && i > 10 && !draw(&p->random, 15))
            mark(p, p->batch, PLACE_CHECKPOINT, ",,,,");
        leave(p, p->batch, round_ns, i);
    }
    leave(p, p->batches, start_ns, rounds);
    evaluate(p, p->round);
    leave(p, p->round, start_ns, epoch);
}

static void run_round(struct program *p, int64_t i)
{
    struct run *run = &p->run;
    int64_t start_ns = run->now_ns;

    if (p->kind == TRAINING_LOOP) {
        run_epoch(p, i);
    } else if (p->kind == LIBRARY_LOOP) {
        int64_t parent = p->has_step_marks ? place(p, p->root, PLACE_STEP, "step", 0) : p->root;
        train(p, parent, true);
        if (p->has_step_marks)
            leave(p, parent, start_ns, 0);
        if (i % 50 == 49)
            evaluate(p, p->root);
    } else if (p->kind == SERVING_LOOP) {
        run_sample(run, STATE_POLL, NULL, (2 + draw(&p->random, 9)) * MILLISECONDS);
        mark(p, p->round, PLACE_MODEL, "^abc");
        chance(p);
        run_letters(run, "d,");
        leave(p, p->round, start_ns, i);
    } else if (p->kind == NVTX) {
        train(p, p->root, false);
        run_enclose(run, start_ns, SPAN_NVTX, (char[]){'s', 't', 'e', 'p', ' ', '0' + i % 10, 0});
    } else {
        run_letters(run, "^abc");
        chance(p);
        run_sample(run, STATE_RUNNING, NULL, 2 * MILLISECONDS);
        run_letters(run, p->kind == SYNCED_LAUNCHES ? "de." : "de");
    }
}

static void handle_requests(struct program *p)
{
    struct run *run = &p->run;
    int64_t handler = place(p, 0, PLACE_CALL, "handle", PLACE_FROM_LIBRARY);
    int64_t free_ns[WORKERS] = {0}, last_ns = run->now_ns;

    for (int i = 0; i < 300; i++) {
        int64_t worker = i % WORKERS;
        int64_t start_ns = run->now_ns =
            max64(last_ns, free_ns[worker]) + draw(&p->random, 900) * MICROSECONDS;
        run->thread = writer_thread(run->writer, run->process, 1000 * run->process + worker);
        run->gpu_free_ns = 0;
        run_sample(run, STATE_RUNNING, NULL, (1 + draw(&p->random, 4)) * MILLISECONDS);
        mark(p, handler, PLACE_MODEL, "^abc");
        chance(p);
        run_letters(run, "d,");
        leave(p, handler, start_ns, 0);
        free_ns[worker] = run->now_ns;
        last_ns = start_ns + 1;
    }
    for (int i = 0; i < WORKERS; i++)
        run->now_ns = max64(run->now_ns, free_ns[i]);
}

static void run_process(struct program *p)
{
    int64_t rounds = p->kind == TRAINING_LOOP ? 10 : 300;

    p->root = place(p, 0, PLACE_CALL, "<module>", 0);
    if (p->kind == TRAINING_LOOP || p->kind == SERVING_LOOP) {
        unsigned flags = p->kind == SERVING_LOOP ? PLACE_OPEN_ENDED : PLACE_COUNTED;
        p->loop = place(p, p->root, PLACE_LOOP, "i", flags);
        p->round = place(p, p->loop, PLACE_ROUND, "i", flags);
    }
    if (p->kind == TRAINING_LOOP) {
        p->batches = place(p, p->round, PLACE_LOOP, "batch", 0);
        p->batch = place(p, p->batches, PLACE_ROUND, "batch", 0);
    }
    run_span(&p->run, SPAN_IMPORT, "torch", 20 * MILLISECONDS);

    int64_t start_ns = p->run.now_ns;
    if (p->kind == HANDLERS)
        handle_requests(p);
    for (int64_t i = 0; p->kind != HANDLERS && i < rounds; i++)
        run_round(p, i);
    if (p->loop && !p->run.goes_on)
        leave(p, p->loop, start_ns, rounds);
    run_sync(&p->run, "cudaDeviceSynchronize");
}

/* Every other program has a second process, which runs at the same time. */
static void run_program(struct program *p, uint64_t seed)
{
    struct run *run = &p->run;

    *p = (struct program){.random = hash_combine(seed, 5), .kind = seed % KIND_COUNT};
    p->micro_batches = 1 + draw(&p->random, 3);
    p->has_step_marks = draw(&p->random, 2);
    run_begin(run);
    run->goes_on = draw(&p->random, 2);
    if (seed % 2) {
        struct run first = *run;
        struct process_row row = {.pid = 200, .name = "other", .rank = -1, .complete = true};
        run->process = writer_add_process(run->writer, &row);
        run->thread = writer_thread(run->writer, run->process, row.pid);
        run->stream = writer_stream(run->writer, run->process, 0, 1, 7);
        run_process(p);
        row.end_ns = run->now_ns;
        writer_update_process(run->writer, run->process, &row);
        *run = first;
    }
    run_process(p);
    run_explain(run);
}

struct part {
    struct timeline *timeline;
    struct scopes scopes;
    struct ledger ledger;
    struct findings findings;
};

static void explain_part(struct part *part, const struct program *p,
                         const struct explanation *whole, const struct intervals *windows,
                         const struct step_guide *guide)
{
    assert_int_equal(timeline_load_windows(p->run.db, windows, 0, NULL, &part->timeline), 0);

    const struct process *process =
        &part->timeline->processes.items[whole->process - whole->timeline->processes.items];
    part->scopes = scopes_find_guided(part->timeline, process, NULL, guide);
    ledger_build(&part->ledger, &part->scopes);
    part->findings = findings_make(&part->scopes, &part->ledger);
}

static void part_free(struct part *part)
{
    findings_free(&part->findings);
    ledger_free(&part->ledger);
    scopes_free(&part->scopes);
    timeline_free(part->timeline);
}

static uint64_t current_seed;

#define expect_same(a, b, step)                                                            \
    if ((a) != (b))                                                                        \
    fail_msg("seed %d, step %d: %s is %lld, and %lld in the whole run", (int)current_seed, \
             (int)(step)->index, #a, (long long)(a), (long long)(b))

/* How much work is unexplained depends on which steady steps are loaded, so the two count as one.
 */
static void compare_steps(const struct step *step, const struct step *same)
{
    expect_same(step->start_ns, same->start_ns, step);
    expect_same(step->end_ns, same->end_ns, step);
    expect_same(step->scope->opens_loop, same->scope->opens_loop, step);
    expect_same(step->detail, same->detail, step);
    expect_same(step->kernels, same->kernels, step);
    expect_same(step->gpu_busy_ns, same->gpu_busy_ns, step);
    expect_same(step->peak_device_bytes, same->peak_device_bytes, step);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (cause != CAUSE_WORK && cause != CAUSE_UNEXPLAINED)
            expect_same(step->causes[cause], same->causes[cause], step);
}

/* Returns how many steps it compared. */
static size_t compare(const struct part *part, const struct explanation *whole,
                      const struct intervals *far_from)
{
    const struct process *process = part->scopes.process;
    const struct ledger *all = &whole->ledger;

    expect_same(part->scopes.starts_over, false, &all->startup);
    vec_for_each (step, &part->ledger.steps) {
        const struct step *same = ledger_step_numbered(all, step->index);
        expect_same(same != NULL, true, step);
        if (same)
            compare_steps(step, same);
    }
    for (size_t i = 2; i + 2 < all->steps.count; i++) {
        const struct step *step = &all->steps.items[i];
        if (!intervals_covered(far_from, step[-2].start_ns, step[2].outlaster->end_ns))
            expect_same(ledger_step_numbered(&part->ledger, step->index) != NULL, true, step);
    }

    /* The loaded time is charged, once, and no other. No whole phase is a piece of a step. */
    int64_t charged_ns = 0;
    vec_for_each (segment, &part->ledger.segments) {
        expect_same(COVERED(&process->holes, segment), 0, &all->startup);
        charged_ns += OVERLAP(segment, process);
    }
    expect_same(charged_ns, DURATION(process) - COVERED(&process->holes, process), &all->startup);
    vec_for_each (phase, &part->scopes.phases)
        vec_for_each (step, &all->steps)
            if (!phase->is_cut && phase->kind != SCOPE_IDLE && !process->complete)
                expect_same(OVERLAP(phase, step), 0, step);
    return part->ledger.steps.count;
}

static struct intervals draw_windows(struct program *p, const struct explanation *whole)
{
    const struct ledger *all = &whole->ledger;
    int64_t life_ns = whole->process->end_ns;
    struct intervals windows = {0};

    for (int64_t count = 1 + draw(&p->random, 3); count > 0; count--) {
        int64_t start_ns =
            draw(&p->random, 4)
                ? draw(&p->random, life_ns)
                : all->steps.items[draw(&p->random, (int64_t)all->steps.count)].start_ns;
        vec_push(&windows,
                 (struct interval){
                     start_ns,
                     start_ns + 1 + draw(&p->random, life_ns / (draw(&p->random, 3) ? 5 : 100))});
    }
    if (!draw(&p->random, 3))
        vec_push(&windows, (struct interval){-TIMELINE_LIMIT, draw(&p->random, life_ns / 4)});
    intervals_merge(&windows);
    return windows;
}

/* The first step of each stretch between holes. */
static void add_anchors(struct step_guide *guide, const struct explanation *whole,
                        const struct intervals *loaded)
{
    vec_for_each (stretch, loaded) {
        size_t first = vec_first_from(&whole->ledger.steps, stretch->start_ns);
        if (first < whole->ledger.steps.count &&
            whole->ledger.steps.items[first].start_ns < stretch->end_ns)
            vec_push(
                &guide->anchors,
                (struct step_anchor){whole->ledger.steps.items[first].start_ns, (int64_t)first});
    }
}

static size_t compare_windows(struct program *p, const struct explanation *whole,
                              const struct intervals *windows, const struct intervals *thinned)
{
    struct step_guide guide = {whole->scopes.choice, .startup_end_ns = whole->scopes.startup.end_ns,
                               .is_final = draw(&p->random, 2)};
    AUTO_FREE struct intervals loaded = {0};
    struct part part;

    intervals_add_all(&loaded, windows);
    intervals_remove(&loaded, thinned);
    add_anchors(&guide, whole, &loaded);
    explain_part(&part, p, whole, windows, &guide);

    size_t compared = compare(&part, whole, &part.scopes.process->holes);
    part_free(&part);
    vec_free(&guide.anchors);
    return compared;
}

static void a_window_has_the_steps_and_causes_of_the_whole_run(void **state)
{
    size_t compared[KIND_COUNT] = {0};

    (void)state;
    for (current_seed = 0; current_seed < SEEDS; current_seed++) {
        struct program p;
        run_program(&p, current_seed);
        vec_for_each (whole, &p.run.analysis->processes) {
            for (int i = 0; i < LOADS && whole->ledger.steps.count; i++) {
                AUTO_FREE struct intervals windows = draw_windows(&p, whole);
                compared[p.kind] += compare_windows(&p, whole, &windows, &(struct intervals){0});
            }
        }
        run_free(&p.run);
    }
    for (int kind = 0; kind < KIND_COUNT; kind++)
        assert_true(compared[kind] > SEEDS * LOADS);
}

/* Each window is guided only by the one before it, as when a running program is summed. */
static void a_choice_carries_from_one_window_to_the_next(void **state)
{
    (void)state;
    for (current_seed = 0; current_seed < SEEDS; current_seed++) {
        struct program p;
        run_program(&p, current_seed);

        const struct explanation *whole = p.run.analysis->processes.items;
        struct interval window = {-TIMELINE_LIMIT, whole->process->end_ns / 4};
        struct step_anchor anchor = {0};
        char *choice = NULL;
        for (;
             window.start_ns < whole->process->end_ns && window.end_ns < 2 * whole->process->end_ns;
             window.end_ns += whole->process->end_ns / 9) {
            struct part part;
            explain_part(&part, &p, whole, &(struct intervals){&window, 1},
                         &(struct step_guide){choice, {&anchor, choice != NULL}});
            if (part.scopes.choice && compare(&part, whole, &part.scopes.process->holes) > 6) {
                const struct scope *step = vec_last(&part.scopes.steps) - 5;
                anchor = (struct step_anchor){step->start_ns, step->index};
                window.start_ns = step[-1].start_ns;
                free(choice);
                choice = xstrdup(part.scopes.choice);
            }
            part_free(&part);
        }
        assert_true(anchor.step + 10 > (int64_t)whole->ledger.steps.count);
        free(choice);
        run_free(&p.run);
    }
}

static int64_t count_records(sqlite3 *db, const char *sql)
{
    int64_t count = -1;

    assert_int_equal(trace_read_integer(db, sql, &count), SQLITE_OK);
    return count;
}

static void thinning_leaves_the_other_steps_as_they_were(void **state)
{
    (void)state;
    for (current_seed = 0; current_seed < SEEDS; current_seed++) {
        struct program p;
        run_program(&p, current_seed);

        const struct explanation *whole = p.run.analysis->processes.items;
        int64_t fifth_ns = whole->process->end_ns / 5, deleted = 0;
        int64_t before = count_records(p.run.db, "SELECT sum(row_count) FROM record_batches");
        struct interval hole = {fifth_ns + draw(&p.random, fifth_ns),
                                3 * fifth_ns + draw(&p.random, fifth_ns)};
        /* The GPU is idle as it begins, so that no step that is kept loses its work. */
        while (intervals_covered(&whole->process->gpu_busy, hole.start_ns - 20 * MICROSECONDS,
                                 hole.start_ns + 20 * MICROSECONDS))
            hole.start_ns += 10 * MICROSECONDS;
        assert_int_equal(batches_delete(p.run.db, 0, hole.start_ns, 5 * fifth_ns / 2, &deleted), 0);
        assert_int_equal(batches_delete(p.run.db, 0, 5 * fifth_ns / 2, hole.end_ns, &deleted), 0);
        assert_true(deleted > before / 10);
        assert_int_equal(
            count_records(p.run.db, "SELECT count(*) FROM record_holes WHERE process_id = 1"), 1);
        if (current_seed % 3 == 0) /* which renumbers the rows */
            assert_int_equal(sqlite3_exec(p.run.db, "VACUUM", NULL, NULL, NULL), SQLITE_OK);
        compare_windows(&p, whole, &(struct intervals){&ALL_TIME, 1},
                        &(struct intervals){&hole, 1});
        assert_int_equal(count_records(p.run.db, "SELECT sum(row_count) FROM record_batches"),
                         before - deleted);

        AUTO_FREE struct intervals windows = draw_windows(&p, whole);
        compare_windows(&p, whole, &windows, &(struct intervals){&hole, 1});
        run_free(&p.run);
    }
}

static int count_work(void *steps)
{
    ++*(int64_t *)steps;
    return 0;
}

/* SQLite's instructions, in hundreds, to load the last 10 ms of a run of that many named steps. */
static int64_t cost_of_last_moments(int steps)
{
    struct timeline *timeline = NULL;
    struct run run;
    int64_t cost = 0;

    run_begin(&run);
    for (int i = 0; i < steps; i++) {
        AUTO_FREE char *name = xasprintf("step %d", i);
        int64_t start_ns = run.now_ns;
        run.thread = writer_thread(run.writer, run.process, 100 + i);
        run_sample(&run, STATE_RUNNING, name, MILLISECONDS);
        run_launch(&run, name, MICROSECONDS);
        writer_add_memory(run.writer, &(struct memory_row){run.process, run.now_ns, 1,
                                                           .pool_bytes = -1, MEMORY_DEVICE});
        run_watch(&run, false);
        run_enclose(&run, start_ns, SPAN_NVTX, name);
    }
    run_explain(&run);

    struct interval window = {run.now_ns - 10 * MILLISECONDS, run.now_ns};
    sqlite3_progress_handler(run.db, 100, count_work, &cost);
    assert_int_equal(
        timeline_load_windows(run.db, &(struct intervals){&window, 1}, 0, NULL, &timeline), 0);
    assert_in_range(timeline->processes.items->threads.count, 10, 12);
    assert_true(timeline->strings.entries.count < 100);
    assert_int_equal(
        process_peak_memory(timeline->processes.items, window.start_ns, window.start_ns + 1),
        steps - 10);
    timeline_free(timeline);
    run_free(&run);
    return cost;
}

static void a_window_costs_no_more_in_a_longer_trace(void **state)
{
    (void)state;
    assert_true(cost_of_last_moments(20 * 1024) < cost_of_last_moments(2 * 1024) * 11 / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_has_the_steps_and_causes_of_the_whole_run),
        cmocka_unit_test(a_choice_carries_from_one_window_to_the_next),
        cmocka_unit_test(thinning_leaves_the_other_steps_as_they_were),
        cmocka_unit_test(a_window_costs_no_more_in_a_longer_trace),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

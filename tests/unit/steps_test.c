/*
 * Finding steps. Scripts are in run_letters()'s form, with '|' at each true edge of a step. A '/'
 * makes what comes before the next '|' no step, and brackets hold what is traced at `watch`.
 */
#include "support/random.h"
#include "support/scripted_run.h"

#include <string.h>

#define NO_STEP (-1)
#define SEEDS 500
/* Without waits, only so many rounds cannot be a model's layers. */
#define MANY 150

typedef VEC(int64_t) times;

static void play(struct run *run, const char *script, times *edges)
{
    for (; *script; script++) {
        if (*script == '|')
            vec_push(edges, run->now_ns);
        else if (*script == '/')
            vec_push(edges, NO_STEP);
        else if (*script == '(' || *script == ')')
            run_watch(run, *script == '(');
        else
            run_letters(run, (char[]){*script, 0});
    }
}

static void assert_steps(struct run *run, times *edges, const char *script)
{
    const struct explanation *explanation = run_explain(run);
    size_t count = 0;

    for (size_t i = 0; i + 1 < edges->count; i++) {
        if (edges->items[i] == NO_STEP || edges->items[i + 1] == NO_STEP)
            continue;
        const struct step *step = count < explanation->ledger.steps.count
                                      ? &explanation->ledger.steps.items[count]
                                      : NULL;
        if (step && (step->start_ns != edges->items[i] || step->end_ns != edges->items[i + 1]))
            fail_msg("%s: step %zu of %zu is misplaced", script, count,
                     explanation->ledger.steps.count);
        count++;
    }
    if (explanation->ledger.steps.count != count)
        fail_msg("%s: %zu steps, not %zu", script, explanation->ledger.steps.count, count);
    vec_free(edges);
    run_free(run);
}

static void check(const char *script)
{
    struct run run;
    times edges = {0};

    run_begin(&run);
    play(&run, script, &edges);
    assert_steps(&run, &edges, script);
}

static void check_repeated(const char *before, const char *round, int count, const char *after)
{
    char *script = NULL;

    text_append(&script, "%s", before);
    while (count--)
        text_append(&script, "%s", round);
    text_append(&script, "%s", after);
    check(script);
    free(script);
}

static void plain_loops(void **state)
{
    (void)state;
    check("|ab.|ab.|ab.|");
    check("|a.|a.|a.|a.|");
    check("x|ababa.|ababa.|ababa.|");
    check("xyz.|abcde.|abcde.|");
    check("^^^^xy.|abcde.|abcde.|abcde.|q.");
}

static void a_program_that_never_syncs(void **state)
{
    (void)state;
    check_repeated("xy", "|abcde", MANY, "|.");
    check_repeated("", "|abcdef|abcdef|abcdef,", MANY / 3, "|abcdef|abcdef|");
    check("xyabcdeabcdeabcdeabcde.");
    check("abcdefabcdefabcdef,abcdefabcdefabcdef,abcdefabcdef");
}

static void layers_are_not_steps(void **state)
{
    (void)state;
    check("|eabcabcabcabcabcabcl.|eabcabcabcabcabcabcl.|eabcabcabcabcabcabcl.|");
    check_repeated("", "|eabcabcabcabcabcabcl", MANY, "|");
    check("|aaaaaa.|aaaaaa.|aaaaaa.|aaaaaa.|");
    check("x.|abcdeabcdeabcde.|abcdeabcdeabcde.|abcdeabcdeabcde.|");
    check("x.|abcdeabcdeabcde.|abcdeabcdeabcde.|");
}

static void equal_layers_that_share_a_launch_or_an_input_are_one_step(void **state)
{
    (void)state;
    check_repeated("", "|#,", MANY, "|");
    check_repeated("", "|#", MANY, "|");
    check_repeated("", "|#|#|#,", MANY / 3, "|#|");
    check_repeated("", "|~abcabcabc,", MANY, "|");
}

static void layers_that_read_values_back_are_not_steps_either(void **state)
{
    (void)state;
    check("|eab,cdab,cdab,cdab,cdl.|eab,cdab,cdab,cdab,cdl.|eab,cdab,cdab,cdab,cdl.|");
    check("^^^|^eab,cdab,cdab,cdab,cdl,|^eab,cdab,cdab,cdab,cdl,|^eab,cdab,cdab,cdab,cdl,|");
    check("|e`abcd`abcd`abcd`abcdl.|e`abcd`abcd`abcd`abcdl.|e`abcd`abcd`abcd`abcdl.|");
    check("|e>abcd>abcd>abcd>abcdl.|e>abcd>abcd>abcd>abcdl.|e>abcd>abcd>abcd>abcdl.|");
}

static void two_updates_of_one_batch_are_one_step(void **state)
{
    (void)state;
    check(
        "^^^|^gabcdabcdo,abcdefo,|^gabcdabcdo,abcdefo,|^gabcdabcdo,abcdefo,|^gabcdabcdo,abcdefo,|");
}

static void a_batch_opens_a_step_even_if_nobody_waits(void **state)
{
    (void)state;
    check_repeated("", "|>abcde|>abcde|>abcdexy,", MANY / 3, "|>abcde|");
    check_repeated("", "|>abababcdefghi", MANY, "|>abababxy");
}

static void requests_are_steps_only_if_enough_were_seen_whole(void **state)
{
    (void)state;
    check("^^^|^pabcd,abcd,abcd,abcd,|^pabcd,abcd,abcd,abcd,|^pabcd,abcd,abcd,abcd,|");
    check("p|abcd,|abcd,|abcd,|abcd,|ab(cd,|abcd,|abcd,|abcd,|");
}

static void steps_may_run_their_kernels_more_or_less_often(void **state)
{
    (void)state;
    check("x.|eabababl.|eabl.|eababababababababl.|eababl.|eababababababababababababl.|");
    check("^^^|^eababLoooo,|^eababababababababLu,|^eabLu,|^eabababababababababababababLu,|^eababLu,"
          "|");
}

static void each_timed_loop_has_its_steps(void **state)
{
    (void)state;
    check("|abc.|abc.|abc.|/^|defgdefg.|defgdefg.|defgdefg.|/^|h.|h.|h.|h.|");
    check(
        "|abcdefgh.|abcdefgh.|abcdefgh.|abcdefgh.|abc(defgh.|abcdefgh.|abcdefgh.|)xyz.|xyz.|xyz.|");
}

static void what_follows_the_loop_is_no_step(void **state)
{
    (void)state;
    check("^^^|^abababcdefghijkl,|^abababcdefghijkl,|^abababcdefghijkl,|^abababcdefghijkl,|^"
          "abababx,^abababx,^abababx,(");
}

static void an_upload_opens_a_step(void **state)
{
    (void)state;
    check("^^^|^abcd.|^abcd.|^abcd.|^abcd.|");
    check("^^^|^abcd|^abcd|^abcd|^abcd|");
    check("^^^|^abcd|<^abcd|<^abcd|<^abcd|");
}

static void a_sync_in_mid_step(void **state)
{
    (void)state;
    check("abc.defabc.defabc.defabc.def"); /* nothing shows where such a step ends */
    check("abc,defghijklabc,defghijklabc,defghijklabc,defghijkl");
    check("|abc.def.|abc.def.|abc.def.|abc.def.|");
}

static void a_first_step_unlike_the_rest(void **state)
{
    (void)state;
    check("x.|apqbcrstuvwdzzzzzze.|abcde.|abcde.|abcde.|");
    check("x.|bycydye.|qq.abcde.|abcde.|abcde.|abcde.|");
    check("x.|a.|a.|a.|a.|");
    check("^^^x|eababababLcdcdcdcdzzzzzzzzzzo.|eababababLcdcdcdcdo.|");
    check("x.|ababab.|c.qqababab.|cababab.|cababab.|cababab.|");
    check_repeated("|abcdeyyyyyyyyyyf", "|abcdef", MANY, "|");
}

static void a_new_shape_changes_the_kernels(void **state)
{
    (void)state;
    check("|a.|a.|a.|a.|b.|b.|b.|b.|");
    check("|abcd.|abcd.|abcd.|aBCd.|aBCd.|aBCd.|axyzd.|axyzd.|");
    check("x.|^aabcdzzzzo,|^aabcdo,|^aabcdo,|^AAbcdo,|^AAbcdo,|");
    check("xy.|aabcabcd.|aabcabcd.|aabcabcd.|AAbcAbcd.|AAbcAbcd.|");
    check("|abcd.|aBCd.|abcd.|aBCd.|abcd.|aBCd.|");
}

/* A model whose layers each run the winner of a search, which the shape decides. */
static char *write_tuned_model(char *script, uint64_t model, uint64_t shape)
{
    static const char *const winners[] = {"A",  "B",  "C",  "D",   "E",   "F",    "G",  "H",
                                          "tI", "tJ", "tK", "tLu", "tMu", "vwNx", "Oy", "Py"};
    int64_t layers = 8 + draw(&model, 40), head = draw(&model, 2);

    script = stpcpy(script, draw(&model, 2) ? "i" : "");
    for (int64_t layer = 0; layer < layers; layer++) {
        script = stpcpy(script, winners[draw(&shape, ARRAY_LENGTH(winners))]);
        script = stpcpy(script, draw(&model, 4) ? "nr" : "nrc");
    }
    return stpcpy(script, head ? "z" : "");
}

static void check_tuned_shapes(const char *set_up, const char *opening, const char *closing,
                               int64_t fewest_steps_a_shape)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = hash_combine(seed, 1), model = hash_combine(seed, 2);
        char script[10000], *end = stpcpy(script, set_up);
        int count = 0;
        for (int64_t shapes = 2 + draw(&random, 4); shapes > 0; shapes--) {
            for (int64_t steps = fewest_steps_a_shape + draw(&random, 4); steps > 0; steps--) {
                end = stpcpy(end, opening);
                end = write_tuned_model(end, model, hash_combine(model, (uint64_t)shapes));
                end = stpcpy(end, closing);
                count++;
            }
        }
        if (count >= 3)
            check(script);
    }
}

static void a_search_for_each_shape_picks_any_kernels(void **state)
{
    (void)state;
    check_tuned_shapes("|", "", ".|", 1);
    check_tuned_shapes("qs.|", "", ".|", 1);
    check_tuned_shapes("^^^|", "^", ",|", 1);
    check_tuned_shapes("qs|", "", ".|", 2);
    check_tuned_shapes("|", "", ",|", 2);
}

static void a_first_steps_extras_do_not_move_its_end(void **state)
{
    char script[1000], *end = stpcpy(script, "|ErErErErErErErErErErErGSYfHI");

    (void)state;
    /* The optimizer fills its state after the gradients' norm was read back. */
    for (int step = 0; step < 10; step++) {
        end = stpcpy(end, "RfWRfWRfWRfWRfWRfWRfWRfWRfWRfWRfW,");
        end = stpcpy(end, step ? "oOPo.|" : "zzzzzzzzzzzzzzzzzzzzzzoOPo.|");
        if (step < 9)
            end = stpcpy(stpcpy(end, step == 6 ? "Er(" : "Er"), "ErErErErErErErErErErGSYfHI");
    }
    check(script);
}

static void a_shape_may_change_while_watching(void **state)
{
    (void)state;
    check("|AnrBnrCnr.|AnrBnrCnr.|AnrBnrCnr.|AnrBnrCnr.|Anr(BnrCnr.|AnrBnrCnr.|AnrBnrCnr.|"
          "Dn)rAnrAnr.|DnrAnrAnr.|DnrAnrAnr.|DnrAnrAnr.|Dnr(AnrAnr.|DnrAnrAnr.|DnrAnrAnr.|"
          "Bn)rBnrtEnr.|BnrBnrtEnr.|BnrBnrtEnr.|BnrBnrtEnr.|");
}

static void no_repetition_gives_no_steps(void **state)
{
    (void)state;
    check("");
    check("a.");
    check("abcdefgh.ij.");
    check("abcdefghijklmnop.qrstuvwxyzaa.");

    char burst[5000] = {0};
    check(memset(burst, 'a', sizeof(burst) - 1));
}

static void syncs_carry_the_count_through_watch(void **state)
{
    (void)state;
    check("|abcd.|abcd.|abcd.|abcd.|ab(cd.|abcd.|abcd.|abcd.|");
    check("|abcd.|abcd.|abcd.|abcd.|ab(cd.|abcd.|abcd.|a)bcd.|abcd.|abcd.|");
    check("|ab.cd.|ab.cd.|ab.cd.|ab.cd.|a(b.cd.|ab.cd.|ab.cd.|");
    check("|abcd.|abcd.|abcd.|abcd.|ab(cd.|abcd.|.abcd.|abcd.|a.bcd.|abcd.|");
    check("^^|^abbc.|^abbc.|^abbc.|^abbc.|^abb(c.|^abbc.|^abbc,.|^abbc.|^abbc,.|^abbc.|");
    check("(abcd.abcd.abcd.abcd.abcd.abcd."); /* no kernel is on record */
}

static void launch_counts_carry_it_without_syncs(void **state)
{
    (void)state;
    check_repeated("", "|abcde", MANY, "|ab(cde|abcde|abcde|abcde|");
    check_repeated("", "|abcde", MANY, "|ab(cde|abcde|abcde|ab)cde|abcde|abcde|ab(cde|abcde|");
}

static void a_compile_belongs_to_the_step_that_needed_it(void **state)
{
    struct run run;
    times edges = {0};

    (void)state;
    run_begin(&run);
    run_span(&run, SPAN_IMPORT, "torch", SECONDS);
    run_span(&run, SPAN_CONTEXT_INIT, NULL, 100 * MILLISECONDS);
    for (int step = 0; step < 5; step++) {
        int64_t start_ns = run.now_ns;
        vec_push(&edges, start_ns);
        if (step == 0 || step == 3) {
            run_letters(&run, "xy.xy.xy.xy.xy.xy.xy.");
            run.now_ns += SECONDS;
            run_enclose(&run, start_ns, SPAN_COMPILE, "xla");
        }
        run_letters(&run, "abcd.");
    }
    vec_push(&edges, run.now_ns);
    assert_steps(&run, &edges, "compiles");
}

static void ranges_named_like_steps_win_over_others(void **state)
{
    static const char *const names[] = {"warmup", "step 0", "step 1", "step 2"};
    struct run run;
    times edges = {0};

    (void)state;
    run_begin(&run);
    for (size_t step = 0; step < ARRAY_LENGTH(names); step++) {
        int64_t start_ns = run.now_ns;
        vec_push(&edges, start_ns);
        run_letters(&run, "abcd");
        run_enclose(&run, start_ns, SPAN_NVTX, "Optimizer.step");
        run_letters(&run, ".e");
        run.now_ns += MILLISECONDS;
        run_enclose(&run, start_ns, SPAN_NVTX, names[step]);
    }
    vec_push(&edges, run.now_ns);
    run_enclose(&run, 0, SPAN_NVTX, "epoch 0");
    assert_steps(&run, &edges, "ranges");
}

static void marked_steps_stand_whatever_follows(void **state)
{
    struct run run;
    times edges = {0};

    (void)state;
    run_begin(&run);
    for (int step = 0; step < 3; step++) {
        int64_t start_ns = run.now_ns;
        vec_push(&edges, start_ns);
        run_letters(&run, "abc.");
        run_enclose(&run, start_ns, SPAN_NVTX, "step");
    }
    vec_push(&edges, run.now_ns);
    for (int batch = 0; batch < 100; batch++)
        run_letters(&run, "^xy.");
    assert_steps(&run, &edges, "an evaluation afterwards");
}

static void a_wait_for_a_host_function_ends_a_step(void **state)
{
    struct run run;
    times edges = {0};

    (void)state;
    run_begin(&run);
    vec_push(&edges, 0);
    for (int step = 0; step < 4; step++) {
        run_letters(&run, "abc");
        run_launch(&run, "d", (step == 2 ? 50 : 10) * MILLISECONDS);
        run_call(&run, "cuLaunchHostFunc", LAUNCH_NS);
        run_sample(&run, STATE_LOCK, NULL, run.gpu_free_ns - run.now_ns + MILLISECONDS);
        vec_push(&edges, run.now_ns);
        run.now_ns += MILLISECONDS;
    }
    assert_steps(&run, &edges, "as JAX waits");
}

static void on_line(struct run *run, int64_t start_ns, enum span_kind kind, const char *site)
{
    writer_add_span(run->writer, &(struct span_row){run->thread, start_ns, run->now_ns,
                                                    .kind = kind, .name = "f", .site = site});
}

/* After its compile, step 0 sets up and then launches. One of those lines could not be read. */
static void check_with_unread_line(int unread)
{
    static const char *const stages[] = {"", "xy.", "abcd."};
    struct run run;
    times edges = {0};

    run_begin(&run);
    run_letters(&run, "u.");
    on_line(&run, 0, SPAN_PYTHON_LINE, "train.py:1");
    vec_push(&edges, run.now_ns);
    for (int stage = 0; stage < 3; stage++) {
        int64_t start_ns = run.now_ns;
        run.now_ns += stage ? MILLISECONDS : SECONDS;
        run_letters(&run, stages[stage]);
        if (stage == 0)
            on_line(&run, start_ns, SPAN_COMPILE, "train.py:9");
        on_line(&run, start_ns, SPAN_PYTHON_LINE, stage == unread ? "" : "train.py:9");
    }
    play(&run, "|abcd.|abcd.|abcd.|", &edges);
    assert_steps(&run, &edges, "an unread line");
}

static void an_unread_python_line_does_not_cut_off_the_compile(void **state)
{
    (void)state;
    check_with_unread_line(1);
    check_with_unread_line(2);
}

static void set_up_is_not_a_step_for_being_seen_late(void **state)
{
    struct run run;

    (void)state;
    run_begin(&run);
    run_letters(&run, "^");
    run.now_ns += SECONDS;
    int64_t entry_ns = run.now_ns;
    run_letters(&run, "ab");
    on_line(&run, 0, SPAN_PYTHON_LINE, "train.py:1");

    int64_t seen_ns = run.now_ns;
    run.now_ns += 20 * MILLISECONDS;
    run_letters(&run, "cd.abcd.abcd.abcd.");
    on_line(&run, seen_ns, SPAN_PYTHON_LINE, "train.py:9");
    assert_int_equal(run_explain(&run)->ledger.startup.end_ns, entry_ns);
    run_free(&run);
}

/* Line 5 prepares for a second. The first launch is then seen on line 6, as all later time is. */
static int64_t start_up_if_line_holds(enum span_kind preparation, int64_t launch_delay_ns)
{
    struct run run;

    run_begin(&run);
    run_letters(&run, "u.");
    int64_t line_ns = run.now_ns;
    on_line(&run, 0, SPAN_PYTHON_LINE, "train.py:1");
    run.now_ns += SECONDS;
    on_line(&run, line_ns, preparation, "train.py:5");
    run.now_ns += MILLISECONDS;
    on_line(&run, line_ns, SPAN_PYTHON_LINE, "train.py:5");
    run.now_ns += MILLISECONDS;
    on_line(&run, run.now_ns - MILLISECONDS, SPAN_PYTHON_LINE, "train.py:5");

    int64_t seen_ns = run.now_ns;
    run.now_ns += launch_delay_ns;
    run_letters(&run, "a.a.a.a.");
    on_line(&run, seen_ns, SPAN_PYTHON_LINE, "train.py:6");

    int64_t start_up_ns = run_explain(&run)->ledger.startup.end_ns;
    run_free(&run);
    return start_up_ns;
}

static void a_line_that_prepared_the_first_kernel_may_be_seen_to_end_early(void **state)
{
    (void)state;
    assert_true(start_up_if_line_holds(SPAN_COMPILE, MILLISECONDS) < SECONDS / 2);
    assert_true(start_up_if_line_holds(SPAN_LIBRARY_SETUP, MILLISECONDS) < SECONDS / 2);
    assert_true(start_up_if_line_holds(SPAN_COMPILE, 20 * MILLISECONDS) > SECONDS);
    assert_true(start_up_if_line_holds(SPAN_GC, MILLISECONDS) > SECONDS);
}

static void layers_of_one_pass_are_no_steps(void **state)
{
    (void)state;
    check_repeated("e", "abcd", 36, "l,");
    check_repeated("", "abcd", 36, ".");
    check_repeated("e", ">abcd", 36, "l.");
}

static void a_loop_with_little_of_the_work_is_set_up(void **state)
{
    (void)state;
    check("a.a.a.a.a.a.a.a.a.a.bcdefghijklmnopqrstuvwxyz.");
    check("a.a.a.|bcde,|bcde,|bcde,|bcde,|bcde,|bcde,|");
    check_repeated("", "^c", 300, "abde.");
}

static void an_occasional_routine_with_waits_of_its_own_is_in_its_step(void **state)
{
    struct run run;
    times edges = {0};

    (void)state;
    run_begin(&run);
    for (int step = 0; step < 40; step++) {
        play(&run, step % 10 == 9 ? "|abcp,qrsqrsqrs,tuv" : "|abcde", &edges);
        run_sync(&run, "cudaEventSynchronize");
    }
    play(&run, "|", &edges);
    assert_steps(&run, &edges, "occasional");
}

static void an_evaluation_is_no_step(void **state)
{
    (void)state;
    check("|^abcdefghi,|^abcdefghi,|^abcdefghi,|^abc,^abc,^abc,^abcdefghi,|^abcdefghi,|");
}

static void a_loader_opens_a_step_even_if_nobody_waits(void **state)
{
    struct run run;
    times edges = {0};

    (void)state;
    run_begin(&run);
    for (int step = 0; step < 9; step++) {
        vec_push(&edges, run.now_ns);
        run_span(&run, SPAN_DATA_WAIT, "loader", MILLISECONDS);
        run_letters(&run, step % 3 == 1 ? ">abcdexy," : ">abcde");
    }
    vec_push(&edges, run.now_ns);
    assert_steps(&run, &edges, "a loader");
}

static void loads_are_in_the_first_step_and_set_up_is_not(void **state)
{
    struct run run;
    times edges = {0};

    (void)state;
    run_begin(&run);
    run_call(&run, "cuLibraryLoadData", 30 * MILLISECONDS);
    run_call(&run, "cudaMallocManaged", 100 * MILLISECONDS);
    run.now_ns += SECONDS;
    vec_push(&edges, run.now_ns);
    run_call(&run, "cuLibraryLoadData", 50 * MILLISECONDS);
    play(&run, "ab.|ab.|ab.|", &edges);
    run.now_ns += SECONDS; /* on the host, and so the next step's */
    play(&run, "ab.|ab.|", &edges);
    assert_steps(&run, &edges, "a C program");
}

static void add_range(struct run *run, int64_t start_ns, const char *name, const char *domain)
{
    writer_add_span(run->writer,
                    &(struct span_row){run->thread, start_ns, run->now_ns, .kind = SPAN_NVTX,
                                       .name = name, .detail = domain});
}

static enum step_source source_with_ranges(const char *name, const char *domain)
{
    struct run run;

    run_begin(&run);
    for (int step = 0; step < 5; step++) {
        int64_t start_ns = run.now_ns;
        run_letters(&run, "abc");
        add_range(&run, start_ns, name, domain);
        run_letters(&run, ".");
    }

    enum step_source source = run_explain(&run)->scopes.source;
    run_free(&run);
    return source;
}

static void a_librarys_ranges_are_never_steps(void **state)
{
    static const char *const ranges[][2] = {
        {"Thunk:#name=jit(train_step),id=7#", "TSL"},
        {"step 1", "NCCL"},
        {"batch", "cuDNN"},
        {"iteration", "cuBLAS"},
        {"step", "CCCL"},
        {"step", "PyTorch"},
        {"gemm", "unheard of"},
        {"aten::conv2d, op_id = 4"},
        {"AddBackward0, seq = 3"},
        {"Optimizer.step#SGD.step"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(ranges); i++)
        assert_int_equal(source_with_ranges(ranges[i][0], ranges[i][1]), STEPS_REPETITION);
    assert_int_equal(source_with_ranges("frame", NULL), STEPS_NVTX);
    assert_int_equal(source_with_ranges("step 1", "my solver"), STEPS_NVTX);
}

static void later_ranges_do_not_displace_the_steps(void **state)
{
    struct run run;
    times edges = {0};

    (void)state;
    run_begin(&run);
    for (int step = 0; step < 40; step++) {
        int64_t start_ns = run.now_ns;
        play(&run, step < 10 ? "/|abc.|/" : "xy.", &edges);
        add_range(&run, start_ns, step < 10 ? "train step" : "test step", NULL);
        run_letters(&run, step < 10 ? "z" : "");
    }
    assert_steps(&run, &edges, "two families");
}

static void a_range_is_not_nested_in_another_threads(void **state)
{
    struct run run;

    (void)state;
    run_begin(&run);
    int64_t first = run.thread, second = writer_thread(run.writer, run.process, 101);
    run_letters(&run, "a.");
    int64_t start_ns = run.now_ns;
    run.thread = second;
    run_letters(&run, "a.");
    add_range(&run, start_ns, "step 1", NULL);
    run.thread = first;
    run_letters(&run, "a.");
    add_range(&run, 0, "step 0", NULL);

    const struct scope *step = run_explain(&run)->scopes.steps.items;
    assert_string_equal(step->name, "step 0");
    assert_int_equal(step->thread->id, first);
    run_free(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_loops),
        cmocka_unit_test(a_program_that_never_syncs),
        cmocka_unit_test(layers_are_not_steps),
        cmocka_unit_test(equal_layers_that_share_a_launch_or_an_input_are_one_step),
        cmocka_unit_test(layers_that_read_values_back_are_not_steps_either),
        cmocka_unit_test(two_updates_of_one_batch_are_one_step),
        cmocka_unit_test(a_batch_opens_a_step_even_if_nobody_waits),
        cmocka_unit_test(requests_are_steps_only_if_enough_were_seen_whole),
        cmocka_unit_test(steps_may_run_their_kernels_more_or_less_often),
        cmocka_unit_test(each_timed_loop_has_its_steps),
        cmocka_unit_test(what_follows_the_loop_is_no_step),
        cmocka_unit_test(an_upload_opens_a_step),
        cmocka_unit_test(a_sync_in_mid_step),
        cmocka_unit_test(a_first_step_unlike_the_rest),
        cmocka_unit_test(a_new_shape_changes_the_kernels),
        cmocka_unit_test(a_search_for_each_shape_picks_any_kernels),
        cmocka_unit_test(a_first_steps_extras_do_not_move_its_end),
        cmocka_unit_test(a_shape_may_change_while_watching),
        cmocka_unit_test(no_repetition_gives_no_steps),
        cmocka_unit_test(syncs_carry_the_count_through_watch),
        cmocka_unit_test(launch_counts_carry_it_without_syncs),
        cmocka_unit_test(a_compile_belongs_to_the_step_that_needed_it),
        cmocka_unit_test(ranges_named_like_steps_win_over_others),
        cmocka_unit_test(marked_steps_stand_whatever_follows),
        cmocka_unit_test(a_wait_for_a_host_function_ends_a_step),
        cmocka_unit_test(an_unread_python_line_does_not_cut_off_the_compile),
        cmocka_unit_test(set_up_is_not_a_step_for_being_seen_late),
        cmocka_unit_test(a_line_that_prepared_the_first_kernel_may_be_seen_to_end_early),
        cmocka_unit_test(layers_of_one_pass_are_no_steps),
        cmocka_unit_test(a_loop_with_little_of_the_work_is_set_up),
        cmocka_unit_test(an_occasional_routine_with_waits_of_its_own_is_in_its_step),
        cmocka_unit_test(an_evaluation_is_no_step),
        cmocka_unit_test(a_loader_opens_a_step_even_if_nobody_waits),
        cmocka_unit_test(loads_are_in_the_first_step_and_set_up_is_not),
        cmocka_unit_test(a_librarys_ranges_are_never_steps),
        cmocka_unit_test(later_ranges_do_not_displace_the_steps),
        cmocka_unit_test(a_range_is_not_nested_in_another_threads),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The attribution model's rules, each on the smallest run that shows it. */
#include "output/finding_words.h"
#include "output/screen.h"
#include "support/scripted_run.h"

#include <string.h>

#define MS MILLISECONDS
#define STEPS 6

typedef void action(struct run *run);

/* Six marked steps of 2 ms of GPU work. `extra` opens step `slow`, or every step if that is -1. */
static const struct explanation *loop_with(struct run *run, action *extra, int slow)
{
    run_begin(run);
    run_span(run, SPAN_CONTEXT_INIT, NULL, MS);
    run_letters(run, "k.");
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = run->now_ns;
        if (step == slow || slow < 0)
            extra(run);
        run_launch(run, "k", 2 * MS);
        run_sync(run, "cudaDeviceSynchronize");
        run_enclose(run, start_ns, SPAN_NVTX, "step");
    }
    return run_explain(run);
}

/* Frees the words, and returns a copy that lasts until the next call. */
static const char *kept(char *words)
{
    static char copy[1000];

    snprintf(copy, sizeof(copy), "%s", words);
    free(words);
    return copy;
}

static const char *first_evidence(const struct explanation *explanation)
{
    return kept(finding_evidence(&explanation->ledger, explanation->findings.in_steps.items));
}

static void assert_charged(action *extra, enum cause cause, int64_t ns)
{
    struct run run;

    assert_int_equal(loop_with(&run, extra, 3)->ledger.steps.items[3].causes[cause], ns);
    run_free(&run);
}

static void malloc_that_creates_the_context(struct run *run)
{
    int64_t start_ns = run->now_ns;

    run_span(run, SPAN_CONTEXT_INIT, NULL, 120 * MS);
    run->now_ns = start_ns;
    run_call(run, "cudaMalloc", 121 * MS);
}

static void launch_that_loads(struct run *run)
{
    int64_t start_ns = run->now_ns;

    run->now_ns += MS;
    run_span(run, SPAN_FUNCTION_LOAD, "k", MS / 10);
    run->now_ns = start_ns;
    run_call(run, "cudaLaunchKernel", 8 * MS);
}

static void free_that_waits_for_the_gpu(struct run *run)
{
    run_launch(run, "k", 50 * MS);
    run_call(run, "cudaFree", 51 * MS);
}

static void time_goes_by_what_happened_not_by_the_name(void **state)
{
    (void)state;
    assert_charged(malloc_that_creates_the_context, CAUSE_CONTEXT_INIT, 120 * MS);
    assert_charged(malloc_that_creates_the_context, CAUSE_ALLOCATION, MS);
    assert_charged(launch_that_loads, CAUSE_LAZY_LOADING, 8 * MS - LAUNCH_NS);
    assert_charged(free_that_waits_for_the_gpu, CAUSE_ALLOCATION, MS);
    assert_charged(free_that_waits_for_the_gpu, CAUSE_UNEXPLAINED, 0);
}

static void search_that_compiles(struct run *run)
{
    int64_t start_ns = run->now_ns;

    run_sample(run, STATE_RUNNING, "libnvrtc.so.13", 90 * MS);
    run_enclose(run, start_ns, SPAN_LIBRARY_SETUP, "cudnnBackendFinalize");
    run_span(run, SPAN_TRACER, "buffer", 4 * MS);
    run->now_ns += 10 * MS;
    run_enclose(run, start_ns, SPAN_SEARCH, "cudnn");
}

static void the_outermost_cause_wins_and_shows_its_parts(void **state)
{
    struct run run;
    const struct explanation *explanation = loop_with(&run, search_that_compiles, 3);
    const struct finding *finding = explanation->findings.in_steps.items;

    (void)state;
    assert_int_equal(explanation->findings.in_steps.count, 1);
    assert_int_equal(finding->cause, CAUSE_AUTOTUNING);
    assert_int_equal(finding->ns, 100 * MS);
    assert_int_equal(finding->parts[CAUSE_JIT], 90 * MS);
    assert_int_equal(finding->recurs, RECURS_PER_SHAPE);
    assert_int_equal(explanation->ledger.steps.items[3].causes[CAUSE_TRACER], 4 * MS);
    run_free(&run);
}

static void other_thread_loads(struct run *run, enum thread_state meanwhile)
{
    int64_t start_ns = run->now_ns, own = run->thread;

    run->thread = writer_thread(run->writer, run->process, 2);
    run_call(run, "cuLibraryLoadData", 30 * MS);
    run->thread = own;
    run->now_ns = start_ns;
    run_sample(run, meanwhile, "python", 30 * MS);
}

static void waits_for_a_load(struct run *run)
{
    other_thread_loads(run, STATE_LOCK);
}

static void computes_beside_a_load(struct run *run)
{
    other_thread_loads(run, STATE_RUNNING);
}

static void waits_for_a_compiler(struct run *run)
{
    writer_add_process(run->writer,
                       &(struct process_row){101, run->process, "ptxas", NULL, -1, run->now_ns,
                                             run->now_ns + 40 * MS, true});
    run_sample(run, STATE_CHILD, NULL, 40 * MS);
}

static void sleeps(struct run *run)
{
    run_sample(run, STATE_SLEEP, NULL, 25 * MS);
}

static void a_waiting_thread_is_charged_with_what_it_waits_for(void **state)
{
    (void)state;
    assert_charged(waits_for_a_load, CAUSE_LAZY_LOADING, 30 * MS);
    assert_charged(computes_beside_a_load, CAUSE_LAZY_LOADING, 0);
    assert_charged(waits_for_a_compiler, CAUSE_JIT, 40 * MS);
    assert_charged(sleeps, CAUSE_HOST_STALL, 25 * MS);
}

static void computes(struct run *run)
{
    run_sample(run, STATE_RUNNING, "libpython3.so", 100 * MS);
}

static void being_busy_is_no_explanation(void **state)
{
    struct run run;
    const struct explanation *explanation = loop_with(&run, computes, 3);

    (void)state;
    assert_int_equal(explanation->ledger.steps.items[3].causes[CAUSE_WORK],
                     explanation->ledger.steady.wall_ns * 11 / 10);
    assert_int_equal(explanation->findings.in_steps.items[0].cause, CAUSE_UNEXPLAINED);
    assert_non_null(strstr(first_evidence(explanation), "seen: Python code"));
    assert_int_equal(explanation->findings.remedies.count, 0);
    run_free(&run);
}

static void allocates(struct run *run)
{
    run_call(run, "cudaMalloc", 3 * MS);
}

static void a_cost_in_every_step_is_named_too(void **state)
{
    struct run run;
    const struct explanation *explanation = loop_with(&run, allocates, -1);

    (void)state;
    assert_null(explanation->ledger.focus);
    assert_int_equal(explanation->findings.in_steps.items[0].recurs, RECURS_EVERY_STEP);
    assert_string_equal(explanation->findings.remedies.items[0].rule->id, "reuse_allocations");
    /* Less what tracing adds to each call. */
    assert_int_equal(explanation->findings.remedies.items[0].saving_ns,
                     (STEPS - 1) * (3 * MS - 700));
    run_free(&run);
}

static void sets_up_on_a_new_thread(struct run *run)
{
    int64_t own = run->thread;

    run->thread = writer_thread(run->writer, run->process, 2);
    run_span(run, SPAN_LIBRARY_SETUP, "cudnnCreate", 40 * MS);
    run_call(run, "cudaEventRecord", MICROSECONDS);
    run->thread = own;
}

static void retries_an_allocation(struct run *run)
{
    enum {
        OUT_OF_MEMORY = 2
    };

    writer_set_property(run->writer, run->process, PROPERTY_VERSION, "torch", "2");
    writer_add_call(run->writer, &(struct call_row){run->thread, run->now_ns, run->now_ns + MS,
                                                    "cudaMalloc", 0, OUT_OF_MEMORY});
    run->now_ns += MS;
    run_call(run, "cudaFree", 30 * MS);
    run_call(run, "cudaMalloc", 2 * MS);
}

static void late_spikes_say_what_set_them_off(void **state)
{
    struct run run;
    const struct explanation *explanation = loop_with(&run, sets_up_on_a_new_thread, 4);

    (void)state;
    assert_int_equal(explanation->findings.in_steps.items[0].recurs, RECURS_PER_THREAD);
    assert_string_equal(explanation->findings.remedies.items[0].rule->id, "reuse_threads");
    run_free(&run);

    explanation = loop_with(&run, retries_an_allocation, 4);
    assert_int_equal(explanation->findings.in_steps.items[0].ns, 33 * MS);
    assert_non_null(strstr(first_evidence(explanation), "1 ran out of memory"));
    assert_string_equal(explanation->findings.remedies.items[0].rule->id, "expandable_segments");
    run_free(&run);
}

static void time_kernel(struct run *run, const char *kernel, int64_t ns)
{
    run_call(run, "cudaEventRecord", MICROSECONDS);
    run_launch(run, kernel, ns);
    run_call(run, "cudaEventRecord", MICROSECONDS);
    run_sync(run, "cudaEventSynchronize");
}

static void searches_as_pytorch_does(struct run *run)
{
    static const char *const plans[] = {"slow", "fast", "middling"};
    static const int64_t times[] = {9 * MS, MS, 4 * MS};

    run->now_ns += 200 * MS;
    run_call(run, "cudaMemGetInfo", MICROSECONDS);
    for (size_t i = 0; i < ARRAY_LENGTH(plans); i++) {
        run_launch(run, plans[i], times[i]);
        run_sync(run, "cudaDeviceSynchronize");
        time_kernel(run, plans[i], times[i]);
    }
    run_call(run, "cudaEventDestroy", MICROSECONDS);
}

static void benchmarks_three_kernels(struct run *run)
{
    static const char *const kernels[] = {"x", "y", "z"};

    run_call(run, "cudaMemGetInfo", MICROSECONDS);
    for (size_t i = 0; i < ARRAY_LENGTH(kernels); i++) {
        run_launch(run, kernels[i], MS);
        run_sync(run, "cudaDeviceSynchronize");
        for (int round = 0; round < 5; round++)
            time_kernel(run, kernels[i], MS);
    }
}

static void a_search_is_told_from_a_benchmark(void **state)
{
    struct run run;
    const struct explanation *explanation = loop_with(&run, searches_as_pytorch_does, 0);
    const struct search *search = explanation->ledger.searches.items;

    (void)state;
    assert_int_equal(explanation->ledger.searches.count, 1);
    assert_int_equal(search->candidates.count, 3);
    assert_string_equal(search->candidates.items[search->winner].name, "fast");
    assert_string_equal(search->candidates.items[search->slowest].name, "slow");
    assert_int_equal(search->build_ns, 200 * MS);
    assert_true(explanation->findings.in_steps.items[0].inferred);
    run_free(&run);
    assert_charged(benchmarks_three_kernels, CAUSE_AUTOTUNING, 0);
}

static const struct loss *loss_in_phases(const struct explanation *explanation)
{
    vec_for_each (loss, &explanation->findings.losses)
        if (loss->kind == LOSS_PHASES)
            return loss;
    return NULL;
}

static bool advises(const struct explanation *explanation, const char *id)
{
    vec_for_each (advice, &explanation->findings.advice)
        if (strcmp(advice_ids[advice->kind], id) == 0)
            return true;
    return false;
}

static void uploads_and_syncs(struct run *run)
{
    writer_set_property(run->writer, run->process, PROPERTY_ENV, "CUDA_LAUNCH_BLOCKING", "1");
    run_upload(run, 1 << 24, 2 * MS);
    for (int i = 0; i < 5; i++) {
        run_letters(run, "k.");
        run->now_ns += MS / 4;
    }
}

static void syncs_while_it_plans(struct run *run)
{
    int64_t start_ns = run->now_ns;

    for (int i = 0; i < 5; i++) {
        run_letters(run, "k.");
        run->now_ns += MS;
    }
    run_enclose(run, start_ns, SPAN_LIBRARY_SETUP, "cufftPlan1d");
}

static void copies_synchronously_and_idles(struct run *run)
{
    int64_t start_ns = run->now_ns;

    run_call(run, "cudaMemcpy", 2 * MS);
    writer_add_transfer(run->writer,
                        &(struct transfer_row){run->stream, start_ns, run->now_ns, 1 << 24,
                                               run->correlation, TRANSFER_DEVICE_TO_HOST,
                                               MEMORY_DEVICE, MEMORY_PINNED});
    run->now_ns += 3 * MS;
}

static void finds_the_queue_full(struct run *run)
{
    run_span(run, SPAN_QUEUE_FULL, NULL, MS);
}

static void nothing(struct run *run)
{
    (void)run;
}

static void advice_comes_only_when_it_matters(void **state)
{
    static const char *const ids[] = {"pageable_copies", "frequent_syncs", "launch_blocking"};
    struct run wasteful, tidy;
    const struct explanation *bad = loop_with(&wasteful, uploads_and_syncs, -1),
                             *good = loop_with(&tidy, nothing, -1);

    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(ids); i++)
        assert_true(advises(bad, ids[i]) && !advises(good, ids[i]));
    run_free(&wasteful);
    assert_false(advises(loop_with(&wasteful, syncs_while_it_plans, -1), "frequent_syncs"));
    run_free(&wasteful);
    bad = loop_with(&wasteful, copies_synchronously_and_idles, -1);
    assert_true(advises(bad, "synchronous_copies") && !advises(good, "synchronous_copies"));
    assert_true(advises(bad, "gpu_gap") && !advises(good, "gpu_gap"));
    assert_false(advises(bad, "pageable_copies"));
    run_free(&wasteful);
    bad = loop_with(&wasteful, finds_the_queue_full, -1);
    assert_true(advises(bad, "command_buffer_full") && !advises(good, "command_buffer_full"));
    assert_int_equal(good->ledger.steady.bound, BOUND_GPU);
    assert_int_equal(good->findings.in_steps.count, 0);
    run_free(&wasteful);
    run_free(&tidy);
}

/* Twelve marked steps that each launch 10 ms of work. Every `period`th first waits for the GPU. */
static const struct explanation *loop_that_syncs_every(struct run *run, int period)
{
    run_begin(run);
    for (int step = 0; step < 12; step++) {
        int64_t start_ns = run->now_ns;
        if (step % period == period - 1)
            run_sync(run, "cudaDeviceSynchronize");
        run_launch(run, "k", 10 * MS);
        run->now_ns += MS;
        run_enclose(run, start_ns, SPAN_NVTX, "step");
    }
    run_sync(run, "cudaDeviceSynchronize");
    return run_explain(run);
}

static void catching_up_on_queued_work_is_explained(void **state)
{
    struct run run;
    const struct explanation *explanation = loop_that_syncs_every(&run, 10);
    struct screen screen = screen_make(explanation);
    bool is_said = false;

    (void)state;
    assert_int_equal(explanation->ledger.focus->index, 9);
    assert_int_equal(explanation->findings.in_steps.count, 0);
    vec_for_each (table, &screen.tables)
        vec_for_each (row, &table->rows)
            is_said |= strstr(row->words, "earlier steps") != NULL;
    assert_true(is_said);
    screen_free(&screen);
    assert_true(advises(explanation, "work_still_queued"));
    run_free(&run);
    assert_false(advises(loop_that_syncs_every(&run, 1), "work_still_queued"));
    run_free(&run);
}

/* Twelve marked steps that each replay a graph of 100 brief kernels, and then idle. */
static const struct explanation *loop_that_replays(struct run *run, int64_t idle_ns)
{
    char kernels[101] = "";

    memset(kernels, 'k', sizeof(kernels) - 1);
    run_begin(run);
    for (int step = 0; step < 12; step++) {
        int64_t start_ns = run->now_ns;
        run_graph(run, kernels, 150 * MICROSECONDS, MICROSECONDS);
        run_sync(run, "cudaDeviceSynchronize");
        run->now_ns += idle_ns;
        run_enclose(run, start_ns, SPAN_NVTX, "step");
    }
    return run_explain(run);
}

static void tracing_a_graphs_launch_may_be_what_keeps_the_gpu_waiting(void **state)
{
    struct run run;

    (void)state;
    assert_true(advises(loop_that_replays(&run, 0), "bound_by_tracing"));
    run_free(&run);
    assert_true(advises(loop_that_replays(&run, 500 * MICROSECONDS), "cpu_bound"));
    run_free(&run);
}

static void makes_a_handle(struct run *run)
{
    run_span(run, SPAN_LIBRARY_SETUP, "cublasCreate", 3 * MS);
}

static void a_handle_made_in_every_step_has_a_remedy(void **state)
{
    struct run run;
    const struct remedy *best = loop_with(&run, makes_a_handle, -1)->findings.remedies.items;

    (void)state;
    assert_string_equal(best->rule->id, "reuse_handles");
    assert_int_equal(best->saving_ns, 3 * MS * (STEPS - 1));
    run_free(&run);
}

static void shuts_a_library_down(struct run *run)
{
    int64_t caller = writer_frame(run->writer, 0, "libc.so.6", "exit");

    writer_add_sample(run->writer, run->thread, run->now_ns, run->now_ns + 50 * MS, STATE_RUNNING,
                      writer_frame(run->writer, caller, "libcublas.so.13", NULL));
    run->now_ns += 50 * MS;
}

static void shutting_down_is_not_setting_up(void **state)
{
    (void)state;
    assert_charged(shuts_a_library_down, CAUSE_LIBRARY_SETUP, 0);
}

static void busy_for_a_moment(struct run *run)
{
    run_span(run, SPAN_CONTEXT_INIT, NULL, 100 * MS);
    run_sample(run, STATE_RUNNING, "libmine.so", 3 * MS);
}

static int64_t add_python_process(struct run *run, int64_t pid, int64_t parent_id, int64_t rank)
{
    int64_t id = writer_add_process(run->writer, &(struct process_row){.pid = pid,
                                                                       .parent_id = parent_id,
                                                                       .name = "python",
                                                                       .rank = rank,
                                                                       .end_ns = MS,
                                                                       .complete = true});

    writer_set_property(run->writer, id, PROPERTY_SENSOR, "python", "3.12");
    return id;
}

static void a_helper_that_a_rank_forks_and_execs_is_no_rank(void **state)
{
    struct run run;

    (void)state;
    run_begin(&run);
    add_python_process(&run, 501, run.process, 1);

    int64_t first = add_python_process(&run, 500, run.process, 0);
    add_python_process(&run, 502, add_python_process(&run, 502, first, 0), 0);
    run_explain(&run);
    assert_int_equal(run.analysis->processes.count, 2);
    vec_for_each (rank, &run.analysis->processes)
        assert_int_equal(rank->process->pid, 500 + rank->process->rank);
    run_free(&run);
}

static void a_small_unexplained_time_still_has_evidence(void **state)
{
    struct run run;
    const struct explanation *explanation = loop_with(&run, busy_for_a_moment, 3);
    struct finding unexplained = {CAUSE_UNEXPLAINED, IN_STEPS};

    finding_add_step(&unexplained, &explanation->ledger.steps.items[3]);
    finding_examine(&unexplained, &explanation->ledger);
    char *evidence = finding_evidence(&explanation->ledger, &unexplained);

    (void)state;
    vec_for_each (finding, &explanation->findings.in_steps)
        assert_int_not_equal(finding->cause, CAUSE_UNEXPLAINED);
    assert_non_null(strstr(evidence, "libmine.so"));
    free(evidence);
    finding_free(&unexplained);
    run_free(&run);
}

static const char *busy_symbol;

static void busy_in_a_function(struct run *run)
{
    writer_add_sample(run->writer, run->thread, run->now_ns, run->now_ns + 50 * MS, STATE_RUNNING,
                      writer_frame(run->writer, 0, "libmine.so", busy_symbol));
    run->now_ns += 50 * MS;
}

static void a_function_is_named_without_its_types(void **state)
{
    static const char *const cases[][2] = {
        {"fill", "seen: fill "},
        {"void std::vector<int, pool<int> >::grow<long>(long)", "seen: std::vector::grow "},
        {"std::pair<int, int> at::(anonymous namespace)::norm<float>(float)", "seen: at::norm "},
        {"operator new(unsigned long)", "seen: operator new "},
        {"at::Fill<int>::operator()(int) const", "seen: at::Fill::operator() "},
        {"at::operator<(at::Key, at::Key)", "seen: at::operator< "},
    };

    (void)state;
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        struct run run;

        busy_symbol = cases[i][0];
        const struct explanation *explanation = loop_with(&run, busy_in_a_function, 3);
        assert_memory_equal(first_evidence(explanation), cases[i][1], strlen(cases[i][1]));
        run_free(&run);
    }
}

/* A server: before each request it waits for up to 90 ms, and once for 5 s. */
static const struct explanation *serve(struct run *run, enum thread_state idle, bool awaits_gpu)
{
    run_begin(run);
    for (int request = 0; request < 20; request++) {
        run_sample(run, idle, NULL, request == 15 ? 5 * SECONDS : (request * 7 % 9 + 1) * 10 * MS);
        if (request == 0)
            run_call(run, "cuModuleLoadData", 20 * MS);
        run_letters(run, "^abc");
        run_launch(run, "d", (awaits_gpu ? 50 : 1) * MS);
        if (request == 10)
            run_watch(run, true);
        if (awaits_gpu)
            run_sample(run, idle, NULL, 50 * MS);
        run_letters(run, ",");
    }
    return run_explain(run);
}

static void waiting_for_requests_hides_no_cold_start(void **state)
{
    struct run run;
    const struct explanation *explanation = serve(&run, STATE_POLL, false);

    (void)state;
    assert_int_equal(explanation->ledger.steps.count, 20);
    assert_ptr_equal(explanation->ledger.focus, explanation->ledger.steps.items);
    assert_int_equal(explanation->ledger.steps.items[15].causes[CAUSE_HOST_STALL], 5 * SECONDS);
    assert_true(advises(explanation, "mostly_waiting"));
    assert_string_equal(explanation->findings.remedies.items[0].rule->id, "warm_up");
    run_free(&run);
}

static void a_lock_at_watch_is_no_stall_if_it_may_be_the_gpus(void **state)
{
    struct run run;

    (void)state;
    assert_int_equal(
        serve(&run, STATE_LOCK, false)->ledger.steps.items[15].causes[CAUSE_HOST_STALL],
        5 * SECONDS);
    run_free(&run);
    assert_int_equal(serve(&run, STATE_LOCK, true)->ledger.steps.items[15].causes[CAUSE_HOST_STALL],
                     0);
    run_free(&run);
}

static void a_long_step_does_not_hide_its_cold_start(void **state)
{
    struct run run;

    (void)state;
    run_begin(&run);
    for (int step = 0; step < 4; step++) {
        if (step == 0)
            run_call(&run, "cuModuleLoadData", 300 * MS);
        run_launch(&run, "k", 10 * SECONDS);
        run_letters(&run, "abc.");
    }

    const struct explanation *explanation = run_explain(&run);
    assert_ptr_equal(explanation->ledger.focus, explanation->ledger.steps.items);
    assert_int_equal(explanation->findings.in_steps.items[0].ns, 300 * MS);
    run_free(&run);
}

/* Eight steps as they are, then `compiled` more of a quicker version. */
static const struct explanation *compile_afterwards(struct run *run, int compiled)
{
    run_begin(run);
    for (int step = 0; step < 8; step++) {
        run_launch(run, "k", 20 * MS);
        run_letters(run, "abababc.");
    }
    run_span(run, SPAN_COMPILE, "torch.compile", SECONDS);
    for (int step = 0; step < compiled; step++) {
        run_launch(run, "fused", 2 * MS);
        run_letters(run, "xy.");
    }
    return run_explain(run);
}

static void each_loop_is_measured_against_itself(void **state)
{
    struct run run;
    const struct explanation *explanation = compile_afterwards(&run, 10);

    (void)state;
    assert_int_equal(explanation->ledger.steps.count, 18);
    vec_for_each (step, &explanation->ledger.steps)
        assert_int_equal(step->slow, step->index == 8);
    assert_in_range(explanation->ledger.steady.wall_ns, 2 * MS, 3 * MS);
    assert_false(explanation->findings.in_steps.items[0].occasion == IN_LATE_SPIKE);
    assert_non_null(
        strstr(kept(remedy_action(&explanation->ledger, explanation->findings.remedies.items)),
               "one step of each loop"));
    assert_true(advises(explanation, "several_loops"));
    assert_null(loss_in_phases(explanation));
    run_free(&run);
}

static void a_compile_after_the_steps_is_a_finding(void **state)
{
    struct run run;
    const struct explanation *explanation = compile_afterwards(&run, 1);

    (void)state;
    assert_int_equal(explanation->ledger.steps.count, 8);
    const struct loss *loss = loss_in_phases(explanation);
    assert_non_null(loss);
    assert_non_null(findings_at(&explanation->findings, CAUSE_JIT, loss->example));
    assert_int_equal(loss->example->scope->kind, SCOPE_OTHER);
    run_free(&run);
}

/* Steps of 100 launches in 10 ms. The first three are traced in full, which adds `added_ns`. */
static const struct ledger *run_briefly_in_full(struct run *run, int64_t added_ns, int64_t load_ns,
                                                int64_t stall_ns)
{
    run_begin(run);
    for (int step = 0; step < 7; step++) {
        if (step == 3)
            run_watch(run, true);
        int64_t start_ns = run->now_ns;
        for (int launch = 0; launch < 100; launch++)
            run_launch(run, "k", 2 * MICROSECONDS);
        run_sync(run, "cudaDeviceSynchronize");
        run->now_ns = start_ns + 10 * MS + (step < 3 ? added_ns : 0) + (step == 2 ? stall_ns : 0);
        if (step < 3 && load_ns)
            run_call(run, "cuModuleLoadData", load_ns);
        run_enclose(run, start_ns, SPAN_NVTX, "step");
    }
    return &run_explain(run)->ledger;
}

static void a_few_traced_steps_give_the_kernels_and_watched_ones_the_time(void **state)
{
    struct run run;

    (void)state;
    for (int64_t load_ns = 0; load_ns <= 20 * MS; load_ns += 20 * MS) {
        const struct ledger *ledger = run_briefly_in_full(&run, 1 * MS, load_ns, 0);
        assert_int_equal(ledger->steady.wall_ns, 10 * MS);
        assert_int_equal(ledger->steady.kernels, 100);
        assert_int_equal(ledger->steady.gpu_busy_ns, 200 * MICROSECONDS);
        assert_int_equal(ledger->steps.items[1].slow, load_ns > 0);
        assert_int_equal(ledger->steps.items[1].causes[CAUSE_UNEXPLAINED], 0);
        run_free(&run);
    }
}

static void one_of_two_traced_steps_can_be_slow(void **state)
{
    struct run run;
    const struct ledger *ledger = run_briefly_in_full(&run, 1 * MS, 0, 30 * MS);

    (void)state;
    assert_false(ledger->steps.items[1].slow);
    assert_true(ledger->steps.items[2].slow);
    run_free(&run);
}

static void a_gpu_bound_run_stays_so_when_its_watched_steps_are_longer(void **state)
{
    struct run run;

    (void)state;
    run_begin(&run);
    for (int step = 0; step < 20; step++) {
        if (step == 4)
            run_watch(&run, true);
        int64_t start_ns = run.now_ns;
        run_launch(&run, "k", step < 4 ? 10 * MS : 20 * MS);
        run_sync(&run, "cudaDeviceSynchronize");
        run_enclose(&run, start_ns, SPAN_NVTX, "step");
    }
    assert_int_equal(run_explain(&run)->ledger.steady.bound, BOUND_GPU);
    run_free(&run);
}

static void a_watched_sync_between_steps_is_work(void **state)
{
    struct run run;

    (void)state;
    run_begin(&run);
    for (int step = 0; step < 4; step++) {
        int64_t start_ns = run.now_ns;
        run_letters(&run, "abc.");
        run_enclose(&run, start_ns, SPAN_NVTX, "step");
        if (step == 1) {
            run_watch(&run, true);
            run_call(&run, "cudaDeviceSynchronize", 500 * MS);
            run_watch(&run, false);
        }
    }
    assert_int_equal(run_explain(&run)->ledger.phases.items->causes[CAUSE_WORK], 500 * MS);
    run_free(&run);
}

static void launches_more(struct run *run)
{
    for (int batch = 0; batch < 10; batch++) {
        run->now_ns += 5 * MS;
        run_letters(run, "xy.");
    }
}

static void extra_launches_are_given_as_evidence(void **state)
{
    struct run run;
    const struct finding *finding = loop_with(&run, launches_more, 3)->findings.in_steps.items;

    (void)state;
    assert_int_equal(finding->cause, CAUSE_UNEXPLAINED);
    assert_non_null(strstr(first_evidence(run.analysis->slowest),
                           "21 kernels ran in step 3, and 1 in a steady one"));
    run_free(&run);
}

static void a_step_that_the_recording_cut_is_not_steady(void **state)
{
    struct run run;

    (void)state;
    run_begin(&run);
    for (int step = 0; step < 3; step++) {
        int64_t start_ns = run.now_ns;
        run_launch(&run, "k", 100 * MS);
        run_letters(&run, ".");
        run_enclose(&run, start_ns, SPAN_NVTX, "step");
    }
    run.now_ns -= 80 * MS;
    assert_int_equal(run_explain(&run)->ledger.steady.step_count, 1);
    run_free(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_goes_by_what_happened_not_by_the_name),
        cmocka_unit_test(the_outermost_cause_wins_and_shows_its_parts),
        cmocka_unit_test(a_waiting_thread_is_charged_with_what_it_waits_for),
        cmocka_unit_test(being_busy_is_no_explanation),
        cmocka_unit_test(a_cost_in_every_step_is_named_too),
        cmocka_unit_test(late_spikes_say_what_set_them_off),
        cmocka_unit_test(a_search_is_told_from_a_benchmark),
        cmocka_unit_test(advice_comes_only_when_it_matters),
        cmocka_unit_test(catching_up_on_queued_work_is_explained),
        cmocka_unit_test(tracing_a_graphs_launch_may_be_what_keeps_the_gpu_waiting),
        cmocka_unit_test(a_handle_made_in_every_step_has_a_remedy),
        cmocka_unit_test(shutting_down_is_not_setting_up),
        cmocka_unit_test(a_small_unexplained_time_still_has_evidence),
        cmocka_unit_test(a_helper_that_a_rank_forks_and_execs_is_no_rank),
        cmocka_unit_test(a_function_is_named_without_its_types),
        cmocka_unit_test(waiting_for_requests_hides_no_cold_start),
        cmocka_unit_test(a_lock_at_watch_is_no_stall_if_it_may_be_the_gpus),
        cmocka_unit_test(a_long_step_does_not_hide_its_cold_start),
        cmocka_unit_test(each_loop_is_measured_against_itself),
        cmocka_unit_test(a_few_traced_steps_give_the_kernels_and_watched_ones_the_time),
        cmocka_unit_test(one_of_two_traced_steps_can_be_slow),
        cmocka_unit_test(a_gpu_bound_run_stays_so_when_its_watched_steps_are_longer),
        cmocka_unit_test(a_watched_sync_between_steps_is_work),
        cmocka_unit_test(a_compile_after_the_steps_is_a_finding),
        cmocka_unit_test(extra_launches_are_given_as_evidence),
        cmocka_unit_test(a_step_that_the_recording_cut_is_not_steady),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

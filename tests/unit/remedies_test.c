/* Remedies for costs on the GPU's side, and that each fits what was seen. */
#include "output/finding_words.h"
#include "support/scripted_run.h"

#include <string.h>

#define MS MILLISECONDS
#define MIB (INT64_C(1) << 20)
#define STEPS 12

typedef void action(struct run *run, int step);

static struct run the_run;

/* Marked steps of 2 ms of GPU work, each opened by `extra`. Start-up is its step -1. */
static const struct explanation *loop_with(action *extra)
{
    struct run *run = &the_run;

    if (run->db)
        run_free(run);
    run_begin(run);
    extra(run, -1);
    run_letters(run, "k.");
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = run->now_ns;
        extra(run, step);
        run_launch(run, "k", 2 * MS);
        run_sync(run, "cudaDeviceSynchronize");
        run_enclose(run, start_ns, SPAN_NVTX, "step");
    }
    return run_explain(run);
}

static const struct remedy *remedy(const struct explanation *explanation, const char *id)
{
    vec_for_each (each, &explanation->findings.remedies)
        if (text_is(each->rule->id, id))
            return each;
    return NULL;
}

static void assert_first(const struct explanation *explanation, const char *id, int64_t saving_ns)
{
    assert_true(explanation->findings.remedies.count);
    assert_string_equal(explanation->findings.remedies.items->rule->id, id);
    assert_in_range(explanation->findings.remedies.items->saving_ns, saving_ns - MS,
                    saving_ns + MS);
}

static void span(struct run *run, struct span_row row, int64_t ns)
{
    row.thread_id = run->thread;
    row.start_ns = run->now_ns;
    row.end_ns = run->now_ns += ns;
    writer_add_span(run->writer, &row);
}

static void set(struct run *run, enum property_kind kind, const char *name, const char *value)
{
    writer_set_property(run->writer, run->process, kind, name, value);
}

static void plan(struct run *run, const char *function, int size)
{
    AUTO_FREE char *detail = xasprintf("plan: fft %d", size);

    span(run, (struct span_row){.kind = SPAN_LIBRARY_SETUP, function, detail}, 20 * MS);
}

static void same_plan(struct run *run, int step)
{
    if (step >= 0)
        plan(run, "cufftPlan1d", 64);
}

static void new_plans(struct run *run, int step)
{
    if (step >= 0)
        plan(run, "cufftPlan1d", 64 + step);
}

static void same_plan_on_new_threads(struct run *run, int step)
{
    if (step >= 0)
        run->thread = writer_thread(run->writer, run->process, 1000 + step);
    same_plan(run, step);
}

static void evicted_plan(struct run *run, int step)
{
    set(run, PROPERTY_VERSION, "torch", "2.11.0");
    set(run, PROPERTY_ENV, "TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT", "4");
    if (step >= 0 && step % 3 == 0)
        plan(run, "cudnnBackendFinalize", 64);
}

static void padding_is_only_for_new_shapes(void **state)
{
    static const struct {
        action *extra;
        const char *id;
        int64_t saving_ns;
        enum recurrence recurs;
    } cases[] = {{same_plan, "reuse_fft_plans", 220 * MS, RECURS_EVERY_STEP},
                 {new_plans, "fix_shapes", 220 * MS, RECURS_PER_SHAPE},
                 {same_plan_on_new_threads, "reuse_threads", 220 * MS, RECURS_PER_THREAD},
                 {evicted_plan, "lift_plan_limit", 60 * MS, RECURS_EVERY_STEP}};

    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        const struct explanation *explanation = loop_with(cases[i].extra);
        assert_first(explanation, cases[i].id, cases[i].saving_ns);
        assert_int_equal(explanation->findings.in_steps.items->recurs, cases[i].recurs);
        for (size_t other = 0; other < ARRAY_LENGTH(cases); other++)
            assert_true(other == i || !remedy(explanation, cases[other].id));
    }
}

static const char *ptx_caller, *cache_state, *nvrtc_version;

static void compiles_ptx(struct run *run, int step)
{
    int64_t caller = writer_frame(run->writer, 0, ptx_caller, NULL);

    set(run, PROPERTY_CACHE, "cuda", cache_state);
    set(run, PROPERTY_ENV, "CUDA_CACHE_PATH", "/cache");
    if (step != 0)
        return;
    writer_add_sample(run->writer, run->thread, run->now_ns, run->now_ns + 90 * MS, STATE_RUNNING,
                      writer_frame(run->writer, caller, "libnvidia-ptxjitcompiler.so.1", NULL));
    span(run, (struct span_row){.kind = SPAN_PTX_JIT, JIT_NAME_COMPILE, .outcome = "miss"},
         90 * MS);
}

static void only_ones_own_ptx_can_be_built_and_a_kept_cache_is_no_remedy(void **state)
{
    (void)state;
    ptx_caller = "solver", cache_state = "empty";
    assert_non_null(remedy(loop_with(compiles_ptx), "build_for_this_gpu"));
    ptx_caller = "libcufft.so.12";
    assert_null(remedy(loop_with(compiles_ptx), "build_for_this_gpu"));
    assert_non_null(remedy(loop_with(compiles_ptx), "keep_cuda_cache"));
    cache_state = "filled";
    assert_null(remedy(loop_with(compiles_ptx), "keep_cuda_cache"));
}

static void runs_nvrtc(struct run *run, int step)
{
    if (strchr(nvrtc_version, '+'))
        set(run, PROPERTY_VERSION, "torch", nvrtc_version);
    else
        set(run, PROPERTY_VERSION, "nvrtc", nvrtc_version);
    if (step == 0)
        run_sample(run, STATE_RUNNING, "libnvrtc.so.12", 500 * MS);
}

static void nvrtc_has_no_cache_before_12_9(void **state)
{
    static const char *const versions[] = {"12.8", "2.8.0+cu128", "12.9", "13.0", "2.8.0+cu129"};

    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(versions); i++) {
        nvrtc_version = versions[i];
        const struct explanation *explanation = loop_with(runs_nvrtc);
        assert_int_equal(remedy(explanation, "keep_cuda_cache") != NULL, i >= 2);
        assert_int_equal(remedy(explanation, "upgrade_nvrtc") != NULL, i < 2);
    }
}

static const char *triton_version;

static void tunes_with_triton(struct run *run, int step)
{
    set(run, PROPERTY_VERSION, "triton", triton_version);
    set(run, PROPERTY_ENV, "TRITON_ALWAYS_COMPILE", "1");
    if (step != 0)
        return;
    span(run, (struct span_row){.kind = SPAN_COMPILE, "triton", .outcome = "miss"}, 200 * MS);
    span(run, (struct span_row){.kind = SPAN_SEARCH, "triton", "64"}, 200 * MS);
}

static void tritons_version_and_switches_are_heeded(void **state)
{
    (void)state;
    triton_version = "3.3.1";
    assert_null(remedy(loop_with(tunes_with_triton), "cache_triton_autotuning"));
    triton_version = "3.10.0";

    const struct explanation *explanation = loop_with(tunes_with_triton);
    assert_non_null(remedy(explanation, "cache_triton_autotuning"));
    assert_string_equal(remedy(explanation, "keep_triton_cache")->obstacle,
                        "TRITON_ALWAYS_COMPILE");
}

static bool on_other_stream, is_eager;

static void loads_beside_a_kernel(struct run *run, int step)
{
    if (is_eager && step < 0) {
        set(run, PROPERTY_ENV, "CUDA_MODULE_LOADING", "EAGER");
        run_span(run, SPAN_CONTEXT_INIT, NULL, 900 * MS);
    }
    if (step != 5)
        return;

    int64_t own = run->stream;
    run->stream = on_other_stream ? writer_stream(run->writer, run->process, 0, 1, 8) : own;
    run_launch(run, "long", 400 * MS);
    run->stream = own;
    if (!is_eager)
        run_call(run, "cuLibraryLoadData", 400 * MS + MS / 2);
    if (on_other_stream)
        run->gpu_free_ns = 0;
    run_launch(run, "new", MS / 10);
}

static void eager_loading_saves_a_wait_and_is_then_left_on(void **state)
{
    (void)state;
    on_other_stream = true;
    assert_first(loop_with(loads_beside_a_kernel), "eager_module_loading", 400 * MS);
    on_other_stream = false;
    assert_null(remedy(loop_with(loads_beside_a_kernel), "load_ahead"));
    is_eager = true;
    assert_first(loop_with(loads_beside_a_kernel), "lazy_module_loading", 650 * MS);
    on_other_stream = true;
    assert_null(remedy(loop_with(loads_beside_a_kernel), "lazy_module_loading"));
}

static void pins(struct run *run, int step)
{
    if (step >= 0) {
        run_call(run, "cudaMallocHost", 30 * MS);
        run_call(run, "cudaFreeHost", 10 * MS);
    }
}

static void pinning_has_its_own_remedy(void **state)
{
    const struct explanation *explanation = loop_with(pins);

    (void)state;
    assert_first(explanation, "reuse_pinned", 440 * MS);
    assert_null(remedy(explanation, "reuse_allocations"));
}

static int64_t held_by(int step, bool levels_off)
{
    return (step < 0 ? 0 : levels_off ? 1000 - 1000 / (step + 1) : 64 * (step + 1)) * MIB;
}

static bool levels_off;

static void allocates(struct run *run, int step)
{
    if (step >= 0)
        writer_add_memory(
            run->writer,
            &(struct memory_row){run->process, run->now_ns + 1,
                                 held_by(step, levels_off) - held_by(step - 1, levels_off),
                                 step + 1, .pool_bytes = -1, MEMORY_DEVICE});
}

static void growth_is_told_from_an_allocator_that_settles(void **state)
{
    const struct explanation *explanation = loop_with(allocates);

    (void)state;
    assert_int_equal(explanation->findings.memory.bytes_per_step, 64 * MIB);
    assert_false(explanation->findings.memory.died);
    assert_first(explanation, "release_memory", MS);
    levels_off = true;
    assert_null(remedy(loop_with(allocates), "release_memory"));
}

static void plans_once(struct run *run, int step)
{
    if (step == 0)
        plan(run, "cufftPlan1d", 64);
}

static void plans_beside_more_work(struct run *run, int step)
{
    plans_once(run, step);
    if (step == 0)
        run_launch(run, "k", 500 * MS);
}

static void warming_up_says_how_and_is_left_out_if_it_moves_little(void **state)
{
    const struct explanation *explanation = loop_with(plans_once);
    AUTO_FREE char *words = remedy_action(&explanation->ledger, remedy(explanation, "warm_up"));

    (void)state;
    assert_non_null(strstr(words, "(the first is fft 64), on the main thread"));
    assert_null(remedy(loop_with(plans_beside_more_work), "warm_up"));
}

static int64_t context_time(bool saw_start, const char *call, int64_t ns)
{
    struct run run;

    run_begin(&run);
    run_call(&run, "cudaGetDeviceCount", MS);
    if (call) {
        run_call(&run, call, ns);
    } else {
        run.now_ns += ns;
        run_span(&run, SPAN_TRACER, "flush on context created", MS);
    }
    if (saw_start)
        run_call(&run, "cudaMalloc", MS);
    run_letters(&run, "k.");

    int64_t charged_ns = run_explain(&run)->ledger.startup.causes[CAUSE_CONTEXT_INIT];
    run_free(&run);
    return charged_ns;
}

static void a_context_is_inferred_only_where_the_records_bear_it_out(void **state)
{
    (void)state;
    assert_int_equal(context_time(true, "cudaDeviceSynchronize", 129 * MS), 129 * MS);
    assert_int_equal(context_time(false, "cudaDeviceSynchronize", 129 * MS), 0);
    assert_int_equal(context_time(true, NULL, 129 * MS), 129 * MS);
    assert_int_equal(context_time(true, NULL, 2100 * MS), 0);
}

static void time_between_the_drivers_first_use_and_its_start_is_not_the_drivers(void **state)
{
    struct run run;

    (void)state;
    run_begin(&run);
    writer_add_sample(run.writer, run.thread, 0, 800 * MS, STATE_RUNNING,
                      writer_frame(run.writer, writer_frame(run.writer, 0, "python3", NULL),
                                   "libtorch_cpu.so", NULL));
    run.now_ns = 800 * MS;
    run_sample(&run, STATE_DRIVER, "libc.so.6", 100 * MS);
    run_enclose(&run, 0, SPAN_DRIVER_INIT, NULL);
    assert_int_equal(run_explain(&run)->ledger.startup.causes[CAUSE_DRIVER_INIT], 100 * MS);
    run_free(&run);
}

/* In step 5 the other thread launches, with long gaps; in step 8 it waits too. */
static void waits_for_autograd(struct run *run, int step)
{
    int64_t own = run->thread, other = writer_thread(run->writer, run->process, 2);
    int64_t start_ns = run->now_ns;

    writer_set_meta_text(run->writer, "source", "nsys");
    if (step != 5 && step != 8)
        return;
    run->thread = other;
    if (step == 8)
        run_sample(run, STATE_LOCK, NULL, 60 * MS);
    for (int i = 0; i < 4 && step == 5; i++) {
        run->now_ns += i ? 20 * MS : 0;
        run_letters(run, "k");
    }
    run->thread = own;
    writer_add_sample(run->writer, own, start_ns, run->now_ns, STATE_LOCK, 0);
}

static void waiting_for_a_thread_that_works_is_no_stall(void **state)
{
    const struct step *steps = loop_with(waits_for_autograd)->ledger.steps.items;

    (void)state;
    assert_int_equal(steps[5].causes[CAUSE_HOST_STALL], 0);
    assert_in_range(steps[8].causes[CAUSE_HOST_STALL], 59 * MS, 60 * MS);
}

static void allocate_behind(struct run *run, int step, int64_t gpu_ns)
{
    if (step < 0)
        return;
    run_call(run, "cudaFree", 3 * MS);
    run_launch(run, "j", gpu_ns);
    run_call(run, "cudaMalloc", 2 * MS);
    run_call(run, "cudaMalloc", 2 * MS);
}

static void allocates_behind_a_long_kernel(struct run *run, int step)
{
    allocate_behind(run, step, 5 * MS);
}

static void allocates_behind_a_short_kernel(struct run *run, int step)
{
    allocate_behind(run, step, 1 * MS);
}

static void what_the_gpus_work_hides_is_no_saving(void **state)
{
    (void)state;
    assert_first(loop_with(allocates_behind_a_long_kernel), "reuse_allocations",
                 3 * MS * (STEPS - 1));
    assert_first(loop_with(allocates_behind_a_short_kernel), "reuse_allocations",
                 6 * MS * (STEPS - 1));
}

static void makes_a_handle_in_many_calls(struct run *run, int step)
{
    int64_t start_ns = run->now_ns;

    for (int call = 0; step >= 0 && call < 1000; call++)
        run_call(run, "cudaEventCreate", 3 * MICROSECONDS);
    if (step >= 0)
        run_enclose(run, start_ns, SPAN_LIBRARY_SETUP, "cublasCreate");
}

static void what_tracing_adds_to_calls_is_no_saving(void **state)
{
    (void)state;
    assert_first(loop_with(makes_a_handle_in_many_calls), "reuse_handles",
                 2300 * MICROSECONDS * (STEPS - 1));
}

static void capture_and_launch(struct run *run, const char *kernels)
{
    run_call(run, "cudaStreamBeginCapture", MICROSECONDS);
    run->now_ns += 20 * MS;
    run_call(run, "cudaStreamEndCapture", MICROSECONDS);
    run->graph++;
    run_graph(run, kernels, LAUNCH_NS, MICROSECONDS);
}

static bool is_late_and_odd(int step)
{
    return step > 2 && step % 2;
}

static void captures_the_same_kernels(struct run *run, int step)
{
    if (is_late_and_odd(step))
        capture_and_launch(run, "abc");
}

static void captures_other_kernels(struct run *run, int step)
{
    if (is_late_and_odd(step))
        capture_and_launch(run, (char[]){'a', 'b', (char)('l' + step), 0});
}

static void padding_is_no_remedy_for_graphs_of_the_same_sizes(void **state)
{
    (void)state;
    assert_null(strstr(remedy(loop_with(captures_the_same_kernels), "reuse_graph")->action, "pad"));
    assert_non_null(
        strstr(remedy(loop_with(captures_other_kernels), "reuse_graph")->action, "pad"));
}

static int free_the_run(void **state)
{
    (void)state;
    run_free(&the_run);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padding_is_only_for_new_shapes),
        cmocka_unit_test(only_ones_own_ptx_can_be_built_and_a_kept_cache_is_no_remedy),
        cmocka_unit_test(nvrtc_has_no_cache_before_12_9),
        cmocka_unit_test(tritons_version_and_switches_are_heeded),
        cmocka_unit_test(eager_loading_saves_a_wait_and_is_then_left_on),
        cmocka_unit_test(pinning_has_its_own_remedy),
        cmocka_unit_test(growth_is_told_from_an_allocator_that_settles),
        cmocka_unit_test(warming_up_says_how_and_is_left_out_if_it_moves_little),
        cmocka_unit_test(a_context_is_inferred_only_where_the_records_bear_it_out),
        cmocka_unit_test(time_between_the_drivers_first_use_and_its_start_is_not_the_drivers),
        cmocka_unit_test(waiting_for_a_thread_that_works_is_no_stall),
        cmocka_unit_test(padding_is_no_remedy_for_graphs_of_the_same_sizes),
        cmocka_unit_test(what_the_gpus_work_hides_is_no_saving),
        cmocka_unit_test(what_tracing_adds_to_calls_is_no_saving),
    };

    return cmocka_run_group_tests(tests, NULL, free_the_run);
}
